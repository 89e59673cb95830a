"""Keeps the Python names of earlier releases working after their code has moved.

``moved.py`` is the table, and ``adaptors.py`` has the functions whose shape has
changed. Nothing else in the product imports this package, or an old name.
"""
