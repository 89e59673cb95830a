"""Bringing the options of a node's Neutron ports up to date after a takeover."""

from collections.abc import Iterable
from typing import Any

from ironic.common import dhcp_factory
from ironic.common import network
from ironic.common import pxe_utils
from ironic.conductor.task_manager import TaskManager
from oslo_log import log
import tenacity

from ironic_netboot.common import redact
from ironic_netboot.compat import neutron_seams
from ironic_netboot.dhcp import neutron

__all__: list[str] = []

LOG = log.getLogger(__name__)


def _wanted(task: TaskManager) -> list[neutron.Option]:
    boot = task.driver.boot
    own = [
        option
        for version in (4, 6)
        for option in pxe_utils.dhcp_options_for_instance(
            task,
            ipxe_enabled=boot.ipxe_enabled,
            ip_version=version,
            http_boot_enabled=boot.http_boot_enabled,
        )
    ]
    return neutron.site_wide(task.node, own)


def _changes(
    present: Iterable[neutron.Option], wanted: list[neutron.Option]
) -> list[neutron.Option]:
    """Add no option: a port that lacks it is not one that Ironic boots the node on."""

    def name(option: neutron.Option) -> tuple[Any, Any]:
        return option['opt_name'], option.get('ip_version', 4)

    values = {name(each): each['opt_value'] for each in present}
    return [
        each
        for each in wanted
        if values.get(name(each), each['opt_value']) != each['opt_value']
    ]


# Only briefly, since other takeovers wait for this worker.
@tenacity.retry(
    stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(), reraise=True
)
def _update(task: TaskManager, wanted: list[neutron.Option]) -> None:
    """A port that an earlier attempt has corrected is not written again."""
    for vifs in network.get_node_vif_ids(task).values():
        for vif in vifs.values():
            present = neutron_seams.port_options(task.context, vif)
            if changes := _changes(present, wanted):
                dhcp_factory.DHCPFactory().provider.update_port_dhcp_opts(
                    vif, changes, context=task.context
                )


def refresh(task: TaskManager) -> None:
    """Take the former holder out of the options, if they name it.

    They do if it ran an older release, or if the site shares no address for loaders.
    The files are served all the same, so a failure is only logged.
    """
    if not neutron.is_chosen():
        return
    try:
        _update(task, _wanted(task))
    except Exception as error:
        LOG.warning(
            'The Neutron ports of node %s may still name its former holder: %s',
            task.node.uuid,
            redact.summary(error),
        )
