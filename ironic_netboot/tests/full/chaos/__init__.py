"""The parts of ``test_chaos``: simulated machines, an operator, and faults."""
