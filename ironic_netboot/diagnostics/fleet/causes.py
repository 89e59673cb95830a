"""Why a machine can be stuck, and what to do about each."""

import enum

#: What has to happen for an operation to end, in order.
STAGES = ('dhcp', 'loader', 'kernel', 'agent', 'image', 'lock')


class Cause(enum.Enum):
    """Each has a word for programs to test, the stage that it stops, and a fix."""

    POWERED_OFF = (
        'powered-off',
        'dhcp',
        "Power the machine on, and see in its BMC's log why it went off.",
    )
    KEA_DOWN = ('kea-unreachable', 'dhcp', 'Start Kea, or correct [kea]urls.')
    NO_LEASE = (
        'no-lease',
        'dhcp',
        'See on the console whether it is still in its self-test, and else check its '
        "boot order, cable, VLAN and DHCP relay, and that Kea's pool for that subnet "
        'has a free address.',
    )
    NO_VIF = (
        'no-vif',
        'dhcp',
        "Abort the node's operation and start it again, with the network interface "
        'flat or neutron, and on flat attach a VIF before a deployment.',
    )
    VIF_DELETED = (
        'vif-deleted',
        'dhcp',
        "Abort the node's operation and start it again, after attaching a new VIF if "
        "that one was the tenant's.",
    )
    VIF_WRONG_MAC = (
        'vif-wrong-mac',
        'dhcp',
        "Give Ironic's port or port group the MAC of the NIC that boots, then abort "
        "the node's operation and start it again.",
    )
    VIF_DISABLED = ('vif-disabled', 'dhcp', 'Run "openstack port set --enable PORT".')
    VIF_NO_ADDRESS = (
        'vif-no-address',
        'dhcp',
        "Give the network a subnet with a free address on the node's segment, and a "
        "tenant's port an address in it, then start the node's operation again.",
    )
    VIF_UNBOUND = (
        'vif-unbound',
        'dhcp',
        "Abort the node's operation and start it again, so that Ironic binds the port.",
    )
    BINDING_FAILED = (
        'binding-failed',
        'dhcp',
        "Search Neutron's log for the port, correct local_link_connection and "
        "physical_network on Ironic's port or the switch's ML2 driver, and start the "
        "node's operation again.",
    )
    NO_BOOT_OPTIONS = (
        'no-boot-options',
        'dhcp',
        "Look in the conductor's log for a failed update of the port, then abort the "
        "node's operation and start it again.",
    )
    OPTIONS_HOST_GONE = (
        'options-host-gone',
        'dhcp',
        "Bring that host back, or abort the node's operation and start it again, and "
        'see in "ironic-netboot check" how to name shared hosts.',
    )
    NETWORK_DISABLED = (
        'network-disabled',
        'dhcp',
        'Run "openstack network set --enable NETWORK".',
    )
    DHCP_DISABLED = (
        'dhcp-disabled',
        'dhcp',
        'Run "openstack subnet set --dhcp SUBNET", or create a subnet with DHCP.',
    )
    NO_DHCP_AGENT = (
        'no-dhcp-agent',
        'dhcp',
        'Start a DHCP agent if none runs, and run "openstack network agent add network '
        '--dhcp AGENT NETWORK".',
    )
    DHCP_AGENT_DEAD = (
        'dhcp-agent-dead',
        'dhcp',
        'Start that agent or mend its way to Neutron, or add the network to a live '
        'one with "openstack network agent add network --dhcp AGENT NETWORK".',
    )
    DHCP_AGENT_DISABLED = (
        'dhcp-agent-disabled',
        'dhcp',
        'Run "openstack network agent set --enable AGENT", or add the network to '
        'another agent.',
    )
    NO_REQUEST = (
        'no-request',
        'loader',
        'See on the console whether it stops in its self-test, at DHCP, at the '
        'loader\'s download or in iPXE, and run "ironic-netboot check".',
    )
    REFUSED = (
        'refused',
        'loader',
        'Remove the cause of the refusal, which "ironic-netboot explain" names.',
    )
    DOWNLOAD_FAILS = (
        'download-fails',
        'kernel',
        'Read the URL and the error on the console, and mend the way from the '
        "machine's network to that server.",
    )
    KERNEL_SILENT = (
        'kernel-silent',
        'agent',
        'Look on the console for a panic, a ramdisk with no network, or an agent that '
        'cannot reach [service_catalog]endpoint_override.',
    )
    NO_AGENT = (
        'no-agent',
        'agent',
        'See on the console whether it stops in the loader, in a download, in the '
        'kernel or in the agent.',
    )
    AGENT_SILENT = (
        'agent-silent',
        'agent',
        "Look on the console and in the agent's journal for a crash or a lost "
        "network, then abort the node's operation and start it again.",
    )
    MAINTENANCE = (
        'maintenance',
        'agent',
        'Take the node out of maintenance.',
    )
    IMAGE_UNREACHABLE = (
        'image-unreachable',
        'image',
        "Bring the image's server or file back, or deploy again with another "
        'image_source.',
    )
    DEAD_LOCK = (
        'lock-holder-gone',
        'lock',
        'Start that conductor, or wait for [conductor]heartbeat_timeout, after which '
        'Ironic frees its locks if its JSON-RPC port is 8089 or it uses a broker.',
    )
    ABANDONED = (
        'abandoned',
        'lock',
        "Read the node's history for the step that was cut off, and restart the "
        'conductor that the hash ring gives it to, which then fails the node.',
    )

    def __init__(self, word: str, stage: str, fix: str) -> None:
        self.word, self.stage, self.fix = word, stage, fix
