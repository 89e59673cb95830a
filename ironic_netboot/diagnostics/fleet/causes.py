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
