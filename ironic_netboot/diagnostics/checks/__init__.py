"""The pre-flight checks. Each takes ``Probes`` and yields findings."""
