"""Where every machine stands: for ``status``, the metrics and ``explain``.

``survey`` gathers the evidence, and ``standing`` judges one node by it.
"""

__all__: list[str] = []
