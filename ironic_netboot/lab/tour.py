"""What ``ironic-netboot lab`` does, step by step."""

from collections.abc import Iterator
import contextlib
import dataclasses
import itertools
import os
import pathlib
import re
import signal
import time

from ironic_netboot.common import exception
from ironic_netboot.conf import urls
from ironic_netboot.lab import boards
from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host
from ironic_netboot.lab import machine
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import site

_OPERATIONS = ('inspect', 'clean', 'deploy')
_CONSOLE_LINES = re.compile(
    r'^(?:Asking|The boot API|Trying|https?://|iPXE \d).*\n', re.M
)


@dataclasses.dataclass(frozen=True)
class Plan:
    conductors: int = 1
    kea: bool = False
    kea_provider: bool = False
    ipv6: bool = False
    keep: bool = False
    kill_holder: bool = False
    kernel: pathlib.Path | None = None
    secure_boot: bool = False
    arch: str = 'x86_64'

    @property
    def board(self) -> boards.Board | None:
        """None stands for the ordinary x86 machines, with BIOS and UEFI in turn."""
        board = boards.Board(self.arch, self.secure_boot)
        return None if board == boards.Board() else board

    def check(self) -> None:
        if (self.ipv6 or self.kernel) and not self.kea:
            raise exception.LabError('--ipv6 and --kernel need --kea or --kea-provider')
        if self.board and not self.kea:
            raise exception.LabError(
                '--secure-boot and --arch need --kea or --kea-provider'
            )
        if self.kill_holder and self.conductors < 2:
            raise exception.LabError('--kill-holder needs --conductors 2 or more')
        if self.kea and os.geteuid():
            flag = '--kea-provider' if self.kea_provider else '--kea'
            raise exception.LabError(f'{flag} needs root, to make a network namespace')


class Tour:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._started = time.monotonic()

    def say(self, text: str) -> None:
        print(f'[{time.monotonic() - self._started:5.1f} s] {text}', flush=True)

    def run(self) -> None:
        """Return only if every node got its own script."""
        self._kinds = [board] if (board := self.plan.board) else []
        if board:
            self.say('Getting firmware, loaders and a kernel, unless they are cached.')
            board.download()
        elif self.plan.kea:
            self.kernel = self.plan.kernel or guest.debian_kernel()
        with contextlib.ExitStack() as stack:
            stack.callback(self.say, 'Removed everything that the lab started.')
            self.cluster = stack.enter_context(self._new_cluster())
            self._start_services()
            nodes = self._prepare_nodes()
            if self.plan.kill_holder:
                self._kill_holder()
            self._boot(nodes)
            self.say(f'All {len(nodes)} nodes got their own script.')
            if self.plan.keep:
                self._keep(nodes[0])

    def _new_cluster(self) -> contextlib.AbstractContextManager[cluster.Cluster]:
        if self.plan.kea:
            self.say('Starting MariaDB in a network namespace of its own.')
            static = not self.plan.kea_provider
            settings = site.board_settings(self._kinds, static) if self._kinds else {}
            return site.isolated_cluster(self.plan.ipv6, settings)
        if self.plan.conductors > 1:
            self.say('Starting MariaDB on loopback.')
            return cluster.Cluster()
        return cluster.Cluster(transport='none')

    def _start_services(self) -> None:
        database = 'SQLite' if self.cluster.transport == 'none' else 'MariaDB'
        self.say(f'Starting Ironic with the plug-in, on {database}.')
        for _ in range(self.plan.conductors):
            site.add_fallback(self.cluster.add_host())
        if self.plan.kea_provider:
            self.reservations = site.start_kea_provider(self.cluster, kinds=self._kinds)
            self.say("Kea, TFTP and the loaders are up. Kea is Ironic's DHCP provider.")
        self.cluster.start(*[host.COMBINED] * self.plan.conductors)
        for member in self.cluster.hosts:
            self.say(
                f'Conductor {member.name} is up: API at {member.api.url}, '
                f'files at {member.files.url}.'
            )
        if self.plan.kea and not self.plan.kea_provider:
            site.start_network_services(self.cluster, kinds=self._kinds)
            self.say('Kea, TFTP and the loaders are up, with one static Kea config.')

    def _prepare_nodes(self) -> list[client.Node]:
        api, folder = self.cluster.client(), self.cluster.images
        board, linux = self.plan.board, None
        if board:
            linux = board.linux_images(folder, self.plan.kernel)
        elif self.plan.kea:
            linux = guest.linux_images(folder, self.kernel)
        nodes = []
        count = max(len(_OPERATIONS), self.plan.conductors)
        for index, firmware in zip(range(count), self._firmware(), strict=False):
            name = f'node-{index + 1}'
            owner = self.cluster.hosts[index % self.plan.conductors]
            fields = {}
            if self.plan.kea_provider:
                fields = site.reserved_node_fields(firmware)
                fields['mac'] = site.universal_mac(index + 1)
            if board:
                fields |= site.board_node_fields(name, board, firmware)
            node = api.enrol_on(
                owner.name, name, linux or guest.script_images(folder, name), **fields
            )
            state = api.begin(node, _OPERATIONS[index % len(_OPERATIONS)])
            self.say(f'{name} ({node.mac}) is in "{state}" on conductor {owner.name}.')
            if self.plan.kea_provider:
                self._show_reservation(node)
            nodes.append(node)
        return nodes

    def _show_reservation(self, node: client.Node) -> None:
        stored = self.reservations.listing().get(node.mac)
        boot = stored and stored.reservation.boot(6 if self.plan.ipv6 else 4)
        if not boot:
            raise exception.LabError(f'{node.name} has no reservation in Kea')
        server = f' from {boot.next_server}' if boot.next_server else ''
        script = f', then {boot.script_url}' if boot.script_url else ''
        self.say(f'Its reservation: {boot.loader}{server}{script}.')

    def _kill_holder(self) -> None:
        # Not the first host: DHCP names its API.
        victim = self.cluster.hosts[1]
        victim.kill()
        self.say(f'Killed conductor {victim.name} and its file server with SIGKILL.')

    def _boot(self, nodes: list[client.Node]) -> None:
        use_vms = self.plan.kea or process.find_program(machine.QEMU)
        if not use_vms:
            self.say('QEMU is not installed, so the scripts are fetched over HTTP.')
        for node, firmware in zip(nodes, self._firmware(), strict=False):
            report = self._power_on(node, firmware) if use_vms else self._fetch(node)
            if guest.node_name(report) != node.name:
                raise exception.LabError(f'{node.name} booted something else: {report}')
            if self.plan.secure_boot and guest.SECURE_BOOT not in report:
                raise exception.LabError(f'{node.name} booted without Secure Boot')
            for event in self.cluster.client().takeovers(node):
                self.say(f'History of {node.name}: {event}.')
            self.say(f'{node.name} got its own script and kernel: {report}')

    def _firmware(self) -> Iterator[machine.Firmware]:
        if self.plan.ipv6:
            return itertools.cycle([machine.Firmware.UEFI_PXE])
        if self.plan.board:
            uefi = (machine.Firmware.UEFI_PXE, machine.Firmware.UEFI_HTTP)
            return itertools.cycle(uefi)
        return itertools.cycle(
            machine.Firmware if self.plan.kea else [machine.Firmware.BIOS]
        )

    def _power_on(self, node: client.Node, firmware: machine.Firmware) -> str:
        self.say(f'Powering on {node.name} ({firmware}).')
        net = self.cluster.network
        root_script = urls.root_script_url(self.cluster.hosts[0].api.url)
        plug = net if isinstance(net, network.Bridge) else root_script
        shown = 0
        with machine.Machine(
            node.name, self.cluster.folder, [node.mac], plug, firmware, self.plan.board
        ) as vm:

            def show_console() -> str | None:
                nonlocal shown
                console = vm.log()
                lines = _CONSOLE_LINES.findall(console)
                for line in lines[shown:]:
                    self.say(f'  | {line.strip()}')
                shown = len(lines)
                return guest.report(console)

            return vm.wait_until(show_console, 'it booted', timeout=300)

    def _fetch(self, node: client.Node) -> str:
        url = self.cluster.client().script_url(node.mac)
        script = client.fetch_patiently(url)
        self.say(f'GET {url}: {script.status_code}')
        kernel = re.search(r'^kernel .*?(http\S+)', script.text, re.M)
        if not kernel or guest.node_name(script.text) != node.name:
            raise exception.LabError(f'{node.name} did not get its own script')
        return guest.report(client.fetch(kernel[1]).text) or 'no kernel'

    def _keep(self, node: client.Node) -> None:
        api = self.cluster.client()
        name = 'grub.cfg' if self.plan.secure_boot else 'boot.ipxe'
        enter = f'nsenter --net=/proc/{os.getpid()}/ns/net ' if self.plan.kea else ''
        baremetal = f'baremetal --os-auth-type none --os-endpoint {api.url}'
        self.say(
            f'The lab stays up until Ctrl-C. Its logs are in {self.cluster.folder}.'
        )
        print(
            f'\n  {enter}curl {api.url}{urls.BOOT_PATH}/{name}'
            f'\n  {enter}curl {api.script_url(node.mac, name)}'
            f'\n  {enter}{baremetal} node list\n',
            flush=True,
        )
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                signal.pause()
