"""perfdhcp as a relay with many clients behind it, and the search for a limit."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
import contextlib
import dataclasses
import ipaddress
import os
import re
import subprocess

from ironic_netboot.common import exception
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.lab import process

FIRST_MAC = 0x020100000000
TRIAL_SECONDS = 2
DROP_SECONDS = 1
# The option that says "x64 UEFI", as firmware would.
_ARCHITECTURE = {4: '93,0007', 6: '61,0007'}
# perfdhcp's main loop polls with usleep(1), over 10,000 times a second, on the cores
# of the server under test. This lets the kernel round each nap up to a millisecond.
_NAPPING = ('sh', '-c', 'echo 1000000 > /proc/self/timerslack_ns && exec "$@"', 'sh')


def mac(number: int) -> str:
    return (FIRST_MAC + number).to_bytes(6).hex(':')


@dataclasses.dataclass(frozen=True)
class Trial:
    rate: int
    clients: int
    leases: int
    # The mean time from a client's first packet to its lease, in seconds.
    wait: float
    # How much of that the fastest client was spared.
    queued: float
    # dnsmasq may offer one address twice. Its NAK is an answer, not a drop.
    clashes: int
    late: bool

    @property
    def clean(self) -> bool:
        return self.leases + self.clashes >= self.clients and not self.late

    @property
    def held(self) -> float:
        """Leases a second, without what the server only queued.

        A queue that grows steadily ends at twice its mean length.
        """
        return self.leases / (self.clients / self.rate + 2 * self.queued)


def read_report(report: str, rate: int, clients: int) -> Trial:
    """It has a section for the offers, then one for the acknowledgements."""

    def counts(name: str) -> list[int]:
        return [int(each) for each in re.findall(rf'(?m)^{name}: (\d+)', report)]

    def delays(name: str) -> list[float]:
        found = re.findall(rf'(?m)^{name} delay: ([\d.]+) ms', report)
        return [float(each) / 1000 for each in found]

    sent, received = counts('sent packets'), counts('received packets')
    if len(sent) != 2 or sent[0] < clients:
        raise exception.LabError(f'perfdhcp did not send all requests: {report[-500:]}')
    # When perfdhcp runs late it may overshoot, with its first clients once more.
    clashes, shared = (
        max(0, each - (sent[0] - clients)) for each in counts('non unique addresses')
    )
    leases = received[1] - max(shared, *counts('rejected leases'))
    late = max(delays('max'), default=0) > DROP_SECONDS
    wait = sum(delays('avg'))
    queued = wait - sum(delays('min'))
    return Trial(rate, sent[0], max(0, leases), wait, queued, clashes - shared, late)


class Relay:
    """A host on the bridge, in a network namespace of its own."""

    def __init__(self, bridge: network.Bridge, namespace: str) -> None:
        self.bridge = bridge
        self._namespace = namespace

    def trial(
        self,
        rate: int,
        clients: int,
        first: int = 0,
        flags: Sequence[str] = (),
        patience: float = DROP_SECONDS,
    ) -> Trial:
        """Let each of ``clients`` MACs ask for a lease, once."""
        version = self.bridge.subnet.version
        command: list[process.Argument] = [
            *(process.require_program('nsenter', 'util-linux'), self._namespace),
            *_NAPPING,
            # With a single thread it would spin, and take a core from the server.
            *(kea_releases.V3_0.program('perfdhcp'), f'-{version}', '-g', 'multi'),
            *('-r', rate, '-n', clients, '-R', clients, '-b', f'mac={mac(first)}'),
            *('-d', DROP_SECONDS, '-W', round(patience * 10**6), '-u'),
            *('-o', _ARCHITECTURE[version]),
        ]
        if version == 6:
            command += ['-A', 1, '-l', str(self.bridge.subnet[2])]
        command += [*flags, self.bridge.gateway]
        done = subprocess.run(
            list(map(str, command)), capture_output=True, text=True, check=False
        )
        return read_report(done.stdout + done.stderr, rate, clients)


@contextlib.contextmanager
def relay(version: int) -> Iterator[Relay]:
    """Make a bridge with room for every host, and plug the relay into it."""
    bridge = network.Bridge(version == 6)
    if version == 4:
        network.ip(f'address flush dev {bridge.name} scope global')
        bridge.subnet = ipaddress.ip_network('198.18.0.0/16')
        bridge.gateway = bridge.host_address(1)
    bridge.pool = f'{bridge.subnet[256]}-{bridge.subnet[65000]}'
    with contextlib.ExitStack() as stack:
        for link in (bridge.name, 'carrier0'):
            stack.callback(network.ip, f'link delete {link}')

        def this_namespace() -> str:
            file = stack.enter_context(open('/proc/thread-self/ns/net'))
            return f'/proc/{os.getpid()}/fd/{file.fileno()}'

        lab = this_namespace()
        with network.private_namespace():
            own = this_namespace()
            network.ip(f'link add eth0 up type veth peer name relay netns {lab}')
            address = f'{bridge.subnet[2]}/{bridge.subnet.prefixlen}'
            network.ip(f'address add {address} dev eth0')
        stack.callback(network.ip, 'link delete relay')
        network.ip(f'link set relay master {bridge.name} up')
        yield Relay(bridge, f'--net={own}')


def find_limit(trial: Callable[[int], Trial], rate: int, step: float) -> Trial | None:
    """Return the best trial without a drop, or None if there was none.

    The rate moves by the factor ``step`` until the limit is between two trials.
    """
    clean: list[Trial] = []
    good, bad = 0, 0
    while not (good and bad and bad < 1.05 * good) and rate >= 2:
        result = trial(rate)
        if result.clean:
            clean.append(result)
        # Past its limit a server may still answer all, from its queue.
        if result.clean and result.held > 0.8 * rate:
            good = rate
        else:
            bad = rate
        rate = round((good * bad) ** 0.5 or good * step or bad / step)
        if rate in (good, bad):
            break
    return max(clean, key=lambda each: each.held, default=None)
