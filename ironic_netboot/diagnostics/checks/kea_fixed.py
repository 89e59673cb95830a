"""The operator's rows that a running Kea would ignore, or not keep an address for."""

import collections
from collections.abc import Iterable
from collections.abc import Iterator

from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import kea_needs
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.kea import addresses
from ironic_netboot.kea.hostdb import fixed_addresses
from ironic_netboot.kea.hostdb import tables
from ironic_netboot.kea.options import Json

_NAMED = 5
_RERUN = 'run "ironic-netboot kea config" with --fixed-addresses'
# What is wrong, and its fix.
_IGNORED = (
    'ignores these rows in its subnets',
    f'{_RERUN} {fixed_addresses.ANYWHERE}, or delete the rows',
)
_IN_POOL = (
    'may lease these fixed addresses in its pools to other machines',
    f'{_RERUN} {fixed_addresses.ANYWHERE}, or take them out of the pools',
)
_GLOBAL_IN_POOL = (
    'may lease the addresses of these global rows to other machines',
    'take them out of the pools, or put each in a row of its subnet and '
    f'{_RERUN} {fixed_addresses.ANYWHERE}',
)


def findings(
    daemon: str, config: Json, version: int, rows: Iterable[fixed_addresses.Row]
) -> Iterator[Finding]:
    """Hold the rows against an answer to ``config-get``."""
    subnets = {each['id']: each for each in kea_needs.subnets(config, version)}
    pools = {
        number: [
            addresses.Pool.from_kea(each['pool']) for each in subnet.get('pools', ())
        ]
        for number, subnet in subnets.items()
    }
    pools[tables.GLOBAL] = [pool for each in pools.values() for pool in each]
    found = collections.defaultdict(list)
    # A row of another subnet is another server's.
    for row in (each for each in rows if each.subnet_id in pools):
        in_pool = row.address and any(row.address in p for p in pools[row.subnet_id])
        name = f'{row.identifier} ({row.address})' if row.address else row.identifier
        if row.subnet_id == tables.GLOBAL:
            # With any setting, Kea looks for an address's owner only in the subnet.
            if in_pool:
                found[_GLOBAL_IN_POOL].append(name)
        elif not subnets[row.subnet_id].get(fixed_addresses.IN_SUBNET, True):
            found[_IGNORED].append(name)
        elif in_pool and subnets[row.subnet_id].get(fixed_addresses.OUT_OF_POOL):
            found[_IN_POOL].append(name)
    for (fault, fix), names in found.items():
        more = f' and {len(names) - _NAMED} more' if len(names) > _NAMED else ''
        yield finding.failure(
            f'{daemon} {fault}: {", ".join(names[:_NAMED])}{more}', fix
        )
