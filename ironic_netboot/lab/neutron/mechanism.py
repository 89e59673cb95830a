"""The lab's ML2 mechanism driver. Neutron's server loads it."""

from typing import Any

from neutron_lib.api.definitions import portbindings
from neutron_lib.plugins import directory
from neutron_lib.plugins.ml2 import api

from ironic_netboot.lab.neutron import wire

# Where VXLAN networks get their dynamic VLANs.
_RACK = 'rack'
#: A switch port that does not exist, so that binding a port to it fails.
NO_SUCH_PORT = 'no-such-port'


class Bridges(api.MechanismDriver):
    """Binds a port to its segment's bridge, and VXLAN in two levels over a VLAN."""

    connectivity = portbindings.CONNECTIVITY_L2

    def initialize(self) -> None:
        pass

    def bind_port(self, context: Any) -> None:
        links = context.current[portbindings.PROFILE].get('local_link_information', ())
        if any((link or {}).get('port_id') == NO_SUCH_PORT for link in links):
            return
        segment = _segment_to_bind(context)
        if segment[api.NETWORK_TYPE] == 'vxlan':
            vlan = context.allocate_dynamic_segment(
                {api.NETWORK_TYPE: 'vlan', api.PHYSICAL_NETWORK: _RACK}
            )
            context.continue_binding(segment[api.ID], [vlan])
            return
        # A switch would join the VLAN to its VXLAN, so the two are one wire.
        top = context.top_bound_segment or segment
        details = {portbindings.VIF_DETAILS_BRIDGE_NAME: wire.bridge_name(top[api.ID])}
        context.set_binding(segment[api.ID], portbindings.VIF_TYPE_BRIDGE, details)


def _segment_to_bind(context: Any) -> dict[str, Any]:
    """On a routed network, a port's addresses say which segment it is on."""
    subnets = directory.get_plugin().get_subnets(
        context.plugin_context,
        filters={'id': [each['subnet_id'] for each in context.current['fixed_ips']]},
    )
    routed = {subnet.get('segment_id') for subnet in subnets}
    segments = context.segments_to_bind
    return next((each for each in segments if each[api.ID] in routed), segments[0])
