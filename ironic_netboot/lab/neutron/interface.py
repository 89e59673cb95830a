"""The lab's interface driver. Neutron's DHCP agent loads it."""

import os
from typing import Any

from neutron.agent.linux import interface
from neutron.agent.linux import ip_lib
from neutron.agent.linux import utils
from neutron_lib.api.definitions import portbindings

from ironic_netboot.lab.neutron import api


class Veth(interface.LinuxInterfaceDriver):
    """One veth a port, on the bridge that the mechanism driver bound it to."""

    def plug_new(
        self,
        network_id: str,
        port_id: str,
        device_name: str,
        mac_address: str,
        bridge: str | None = None,
        namespace: str | None = None,
        prefix: str | None = None,
        mtu: int | None = None,
    ) -> None:
        port = api.Api(os.environ[api.URL_VARIABLE]).show('port', port_id)
        bridge = port[portbindings.VIF_DETAILS][portbindings.VIF_DETAILS_BRIDGE_NAME]
        # The kernel names the bridge's end: a port may move from agent to agent.
        command = (
            f'ip link add master {bridge} up type veth '
            f'peer name {device_name} address {mac_address} netns {namespace}'
        )
        utils.execute(command.split(), run_as_root=True, privsep_exec=True)
        if mtu:
            self.set_mtu(device_name, mtu, namespace)
        ip_lib.IPDevice(device_name, namespace).link.set_up()

    def set_mtu(
        self, device_name: str, mtu: int, namespace: str | None = None, **_: Any
    ) -> None:
        ip_lib.IPDevice(device_name, namespace).link.set_mtu(mtu)

    def unplug(self, device_name: str, namespace: str | None = None, **_: Any) -> None:
        device = ip_lib.IPDevice(device_name, namespace)
        if device.exists():
            device.link.delete()
