"""Ask Kea which ports it would refuse, for what the check of options cannot see."""

from collections.abc import Sequence
import dataclasses
import logging
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.neutron import config
from ironic_netboot.neutron import culprits
from ironic_netboot.neutron import plan
from ironic_netboot.neutron import programs

LOG = logging.getLogger(__name__)

# For each refused host, whether Kea takes it without its options.
_remedies: dict[tuple[object, ...], bool] = {}


def _key(host: plan.Host) -> tuple[object, ...]:
    return host.port_id, host.mac, host.client_id, host.addresses, host.options


def with_known_remedies(wanted: plan.Plan) -> plan.Plan:
    if not _remedies:
        return wanted
    hosts = []
    for host in wanted.hosts:
        usable = _remedies.get(_key(host))
        if usable is None:
            hosts.append(host)
        elif usable:
            hosts.append(_bare(host))
    return dataclasses.replace(wanted, hosts=tuple(hosts))


def _bare(host: plan.Host) -> plan.Host:
    return dataclasses.replace(host, client_id=None, name='', options=())


def loadable(program: str, wanted: plan.Plan, folder: pathlib.Path) -> plan.Plan:
    """Return the plan, in which a port that Kea refuses has only its addresses."""

    def complaint(hosts: Sequence[plan.Host]) -> str:
        part = config.host_settings(dataclasses.replace(wanted, hosts=tuple(hosts)))
        done = programs.try_config(program, wanted.version, part, folder)
        return f'{done.stdout.strip()[-500:]!r}' if done.returncode else ''

    if not complaint(wanted.hosts):
        return wanted
    if not complaint(()):
        for host in culprits.find(wanted.hosts, lambda some: not complaint(some)):
            usable = not complaint([_bare(host)])
            _remedies[_key(host)] = usable
            # Kea's own words may hold a value, which may be a secret.
            LOG.error(
                'Kea refuses the DHCPv%d reservation of port %s, so it gets %s',
                wanted.version,
                host.port_id,
                'its address without its own options' if usable else 'no answer',
            )
        wanted = with_known_remedies(wanted)
    if cause := complaint(wanted.hosts):
        raise exception.NetbootError(
            f'{program} refuses the network in {folder}: {cause}'
        )
    return wanted
