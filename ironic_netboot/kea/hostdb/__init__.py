"""Kea's SQL host database. Start at ``hosts.HostDatabase``.

A *reservation* is what we want Kea to do for a MAC. It is kept twice in Kea's table
``hosts``: as a whole in the ``ledger``, and as an *overlay* (``overlays``) on each row
that Kea serves for the MAC (``served_rows``). The operator may have rows of their own
in that table, and gets them back unchanged when the reservation goes.
"""

# Internal: programs may rely on no name in here.
__all__: list[str] = []
