"""Real dnsmasq, and real Kea with the converted file, each on a network of its own."""

import contextlib
import dataclasses
import ipaddress
import itertools
import os
import re
import time

from ironic_netboot.dnsmasq import convert
from ironic_netboot.lab import kea
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import wire

RELAYS = {4: '198.51.100.1', 6: '2001:db8:2::1'}
#: What the remarks call serious.
VITAL = ('answered', 'address', 'next server', 67, 59)

# A server that owes an answer has this long. Silence from both is believed sooner.
_PATIENCE, _QUIET = 3, 0.15
_NUMBERS = itertools.count()


@dataclasses.dataclass(frozen=True)
class Machine:
    name: str
    #: None for InfiniBand.
    mac: str | None
    options: dict = dataclasses.field(compare=False)
    relayed: bool = False


def dnsmasq(path, folder, *flags):
    """With no flags it keeps no lease file."""
    command = [
        *('env', '-C', path.parent, process.require_program('dnsmasq', 'dnsmasq-base')),
        *('--no-daemon', '--no-ping', '--no-hosts', '--no-resolv'),
        *(flags or ['--leasefile-ro']),
        f'--conf-file={path}',
    ]
    return _Dnsmasq(f'dnsmasq{next(_NUMBERS)}', command, folder)


class _Dnsmasq(process.Process):
    def start(self):
        super().start()
        self.wait_until(lambda: 'DHCP' in self.log(), 'it started')


class _Side:
    def __init__(self, stack, version, prepare):
        with network.private_namespace():
            self.namespace = os.open('/proc/thread-self/ns/net', os.O_RDONLY)
            stack.callback(os.close, self.namespace)
            bridge = network.Bridge(version == 6)
            prepare(bridge)
            self.clients = [
                stack.enter_context(wire.CLIENTS[version](bridge, relay))
                for relay in (None, RELAYS[version])
            ]

    def client(self, machine):
        return self.clients[machine.relayed]


class Rivals(contextlib.ExitStack):
    """``prepare`` may add to each network, given its bridge."""

    def __init__(self, folder, version, prepare=lambda bridge: None):
        super().__init__()
        self._folder, self._version = folder, version
        self._sides = [_Side(self, version, prepare) for _ in range(2)]

    def compare(self, path, release, machines, flags=()):
        """Return dnsmasq's answers and Kea's, by machine, and the remarks."""
        folder = self._folder / f'kea{next(_NUMBERS)}'
        with contextlib.ExitStack() as stack:
            with network.in_namespace(self._sides[0].namespace):
                stack.enter_context(dnsmasq(path, self._folder, *flags))
            with network.in_namespace(self._sides[1].namespace):
                built, remarks = convert.convert(
                    path, self._version, (), kea.state_dir(folder)
                )
                if release.version >= '3':
                    # Otherwise a lease that is asked for again is shorter by its age.
                    built[f'Dhcp{self._version}']['cache-threshold'] = 0.0
                stack.enter_context(kea.Server(folder, built, release))
            pools = _pools(path)
            found = [
                {
                    each: self._summary(side, each, each in served, pools)
                    for each in machines
                }
                for side, served in zip(
                    self._sides, self._served(machines), strict=True
                )
            ]
        return *found, remarks

    def _served(self, machines):
        """Ask for all at once, so that silence is waited for only once."""
        served, start = [set(), set()], time.monotonic()
        for attempt in itertools.count():
            asked = {}
            for side, done in zip(self._sides, served, strict=True):
                for machine in (each for each in machines if each not in done):
                    request = side.client(machine).first(machine.mac, machine.options)
                    side.client(machine).send(request)
                    asked[request[0]] = machine
            for side, done in zip(self._sides, served, strict=True):
                for client in side.clients:
                    while len(done) < len(machines) and (
                        got := client.receive(_QUIET / 4)
                    ):
                        if got[0] in asked and got[1].address:
                            done.add(asked[got[0]])
            agree = served[0] == served[1] and (
                attempt or len(served[0]) == len(machines)
            )
            if agree or time.monotonic() - start > _PATIENCE:
                return served
        return None

    def _summary(self, side, machine, is_served, pools):
        client = side.client(machine)
        answer = is_served and client.lease(machine.mac, machine.options)
        if not (answer and answer.address and int(answer.address)):
            return {'answered': False}
        # dnsmasq picks a free address by a hash, and Kea takes the next one.
        inside = (
            f'{a}-{b}' for a, b in pools if int(a) <= int(answer.address) <= int(b)
        )
        found = {'answered': True, 'address': next(inside, str(answer.address))}
        if self._version == 4:
            return found | _summary4(client, machine, answer)
        # Not the server's id, its preference or a status of success.
        # Nor the empty option that is dnsmasq's way to send none.
        codes = {code for code, value in answer.options.items() if value} - {
            2,
            3,
            7,
            13,
        }
        return (
            found | {c: answer.options[c] for c in codes} | {'times': answer.lifetimes}
        )


def _pools(path):
    text = path.read_text()
    address = r'([0-9a-f:.]*[:.][0-9a-f]+)'
    found = re.findall(
        rf'(?m)^dhcp-range=(?:(?:set|tag):[^,]*,)*{address},{address}', text
    )
    return [tuple(map(ipaddress.ip_address, each)) for each in found]


def _summary4(client, machine, answer):
    # dnsmasq shortens the times to renew at random.
    found = {c: value for c, value in answer.options.items() if c not in (58, 59)}
    if 119 in found:
        found[119] = _domains(found[119])
    boot = _follow_menu(client, machine, answer, found)
    is_firmware = 93 in machine.options and 175 not in machine.options
    read = (
        boot.as_a_rom_reads if is_firmware and 77 not in machine.options else boot.text
    )
    file = b'' if found.pop('boots its disk', None) else read(67)
    where = {'next server': boot.next_server, 66: read(66)} if file else {66: None}
    return found | where | {67: file}


def _follow_menu(client, machine, answer, found):
    """As a PXE ROM does, take the first entry and ask for its file."""
    if found.get(60) != b'PXEClient' or not machine.options.get(60, b'').startswith(
        b'PXE'
    ):
        return answer
    inner = wire.unpack(found.get(43, b''), 1)
    if 43 in found and 6 not in inner:
        return answer
    # They serve only the menu.
    del found[60]
    found.pop(43, None)
    if 9 not in inner:
        return answer
    if not any(kind := inner[9][:2]):
        found['boots its disk'] = True
        return answer
    asking = {53: b'\3', 43: wire.pack({71: kind + b'\0\0'}, 1) + b'\xff'}
    number, request = client.first(machine.mac, machine.options | asking)
    return client.exchange(
        (number, request[:12] + answer.address.packed + request[16:])
    )


def _domains(data):
    """dnsmasq compresses the names, and Kea may."""

    def name_at(start):
        size = data[start]
        if size >= 0xC0:
            return name_at(data[start + 1])[0], start + 2
        if not size:
            return (), start + 1
        rest, end = name_at(start + 1 + size)
        return (data[start + 1 : start + 1 + size], *rest), end

    names, start = [], 0
    while start < len(data):
        name, start = name_at(start)
        names.append(b'.'.join(name))
    return names


def differences(expected, found):
    """Return, by machine and item, dnsmasq's value and Kea's where they differ."""
    return {
        (machine.name, key): (one.get(key), other.get(key))
        for machine, one in expected.items()
        for other in [found[machine]]
        for key in (
            one | other if one['answered'] == other['answered'] else ['answered']
        )
        if one.get(key) != other.get(key)
    }
