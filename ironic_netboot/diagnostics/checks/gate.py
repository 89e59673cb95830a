"""Does the state gate shut out nodes that boot from the network while active?"""

from collections.abc import Iterator

from ironic.common import states as ironic_states

from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks import inventory
from ironic_netboot.diagnostics.checks.finding import Finding
from ironic_netboot.diagnostics.checks.probes import Probes

_STRICT = 'The gate refuses active nodes, although'
_FIX = 'add active to [netboot]extra_states on every API host'
_MAX_NAMED = 3


def states(probes: Probes) -> Iterator[Finding]:
    if not CONF.api.restrict_boot_config:
        return
    if ironic_states.ACTIVE in CONF.netboot.extra_states:
        return
    if CONF.pxe.enable_netboot_fallback:
        yield finding.failure(
            f'{_STRICT} [pxe]enable_netboot_fallback gives them a script that boots '
            'their disk',
            _FIX,
        )
    if CONF.deploy.fast_track:
        yield finding.warning(
            f'{_STRICT} [deploy]fast_track is on: one that boots from the network '
            "gets the fallback's ramdisk, not a script of its own",
            _FIX,
        )
    if 'ramdisk' in CONF.enabled_deploy_interfaces:
        yield from _ramdisk_deploy()


def _ramdisk_deploy() -> Iterator[Finding]:
    try:
        nodes = inventory.ramdisk_nodes()
    except inventory.Unreadable as error:
        nodes = []
        yield finding.warning(
            f'Nodes may use the ramdisk deploy interface, but {error}', inventory.FIX
        )
    # Ironic enables it by default, which says nothing about this site.
    origin = CONF.get_location('enabled_deploy_interfaces')
    listed = origin and origin.location.is_user_controlled
    if nodes:
        more = len(nodes) - _MAX_NAMED
        yield finding.failure(
            f'{_STRICT} the ramdisk deploy interface is used by '
            f'{", ".join(nodes[:_MAX_NAMED])}{f" and {more} more" if more > 0 else ""}',
            _FIX,
        )
    elif listed or CONF.default_deploy_interface == 'ramdisk':
        yield finding.warning(
            f'{_STRICT} the ramdisk deploy interface is enabled',
            f'{_FIX}, or disable that interface',
        )
