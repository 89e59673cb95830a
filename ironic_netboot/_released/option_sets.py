"""Released views of the table of DHCP options.

They are not in ``adaptors.py``, which loads Ironic: Neutron's agent may use them.
"""

from ironic_netboot.kea import option_table

_NAMED = {
    (version, row.code): row
    for version, rows in ((4, option_table.V4), (6, option_table.V6))
    for row in rows
    if row.name
}

TYPES = {key: row.dnsmasq_type for key, row in _NAMED.items()}
MATCH_ONLY = {
    key for key, row in _NAMED.items() if option_table.Quirk.MATCH_ONLY in row.quirks
}
