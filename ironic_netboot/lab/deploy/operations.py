"""Runs Ironic's operations on a site's node, and checks what they leave behind."""

from collections.abc import Callable
import dataclasses
import enum
import os
import re
import time

from ironic_netboot.common import exception
from ironic_netboot.lab import guest
from ironic_netboot.lab.deploy import faults
from ironic_netboot.lab.deploy import image
from ironic_netboot.lab.deploy import site
from ironic_netboot.lab.deploy import timeline

Condition = Callable[[timeline.Progress], bool]


class Operation(enum.StrEnum):
    INSPECTION = 'inspection'
    CLEANING = 'cleaning'
    DEPLOYMENT = 'deployment'
    RESCUE = 'rescue'
    RAMDISK_DEPLOYMENT = 'ramdisk deployment'


# The verb that starts each, and the state that it ends in.
_COURSES = {
    Operation.INSPECTION: ('inspect', 'manageable'),
    Operation.CLEANING: ('provide', 'available'),
    Operation.DEPLOYMENT: ('active', 'active'),
    Operation.RESCUE: ('rescue', 'rescue'),
    Operation.RAMDISK_DEPLOYMENT: ('active', 'active'),
}


def operation_for(moment: faults.Moment) -> Operation:
    """The operation in which the lab loses a host at that moment."""
    is_inspection = moment is faults.Moment.INSPECTION
    return Operation.INSPECTION if is_inspection else Operation.DEPLOYMENT


@dataclasses.dataclass(frozen=True)
class Outcome:
    #: From the operator's request until the end, which includes the last boot.
    seconds: float
    #: The part of that which came after the host was lost.
    seconds_after_loss: float | None


class Operator:
    """Starts operations and watches them. It never helps one along."""

    def __init__(self, where: site.Site, timeout: float = 600) -> None:
        self._site = where
        self._timeout = timeout
        self._watcher = timeline.Watcher(where)
        self._lost_at: float | None = None

    def perform(
        self, operation: Operation, fault: faults.Fault | None = None
    ) -> Outcome:
        """Raise ``LabError`` unless the operation ends well.

        A manageable node first gets to where the operation starts, with no boot.
        """
        where = self._site
        if self._lost_at:
            # Ironic sends the start of an operation by its hash ring.
            self._wait(
                lambda _: where.api.show(where.node)['conductor'] != where.owner.name,
                'the hash ring to drop the lost host',
            )
        arguments = self._prepare(operation)
        console_before = len(where.server.console())
        _, last_state = _COURSES[operation]

        def has_ended(node: timeline.Progress) -> bool:
            console = where.server.console()[console_before:]
            return (
                node.state == last_state
                and not node.target
                and not node.locked_by
                and _has_booted(operation, console)
            )

        where.say(f'Starting the {operation}.')
        started = time.monotonic()
        self._request(operation, arguments, fault, has_ended)
        self._wait(has_ended, f'the {operation} to end')
        ended = time.monotonic()
        where.say(
            f'The {operation} took {ended - started:.1f} s. {self._verify(operation)}'
        )
        after_loss = ended - self._lost_at if fault and self._lost_at else None
        return Outcome(ended - started, after_loss)

    def begin(self, operation: Operation, fault: faults.Fault | None = None) -> None:
        """Start an operation, and return once the fault, if any, has struck."""
        arguments = self._prepare(operation)
        self._request(operation, arguments, fault, lambda node: not node.target)

    def _request(
        self,
        operation: Operation,
        arguments: dict[str, str],
        fault: faults.Fault | None,
        has_ended: Condition,
    ) -> None:
        where = self._site
        ambush = faults.Ambush(where, fault) if fault else None
        path = f'nodes/{where.node.uuid}/states/provision'
        where.api.request('PUT', path, {'target': _COURSES[operation][0], **arguments})
        if ambush:
            self._spring(ambush, has_ended)

    def watch(self, seconds: float) -> None:
        """Keep the time line going, and do nothing."""
        until = time.monotonic() + seconds
        self._wait(lambda node: time.monotonic() > until, 'time to pass')

    def transitions(self) -> list[tuple[str, str]]:
        """Every move of the node's state, from and to, by all conductors' logs."""
        pattern = (
            rf'(?m)^(\S+ \S+) .*Node {self._site.node.uuid} moved to provision state '
            r'"(.*?)" from state "(.*?)"'
        )
        logs = ''.join(member.ironic.log() for member in self._site.hosts)
        moves = sorted(re.findall(pattern, logs), key=lambda move: move[0])
        return [(old, new) for _, new, old in moves]

    def _wait(self, condition: Condition, what: str) -> timeline.Progress:
        # The time-out is for one step: a busy computer slows the whole tenfold.
        place, deadline = None, 0.0
        while True:
            node = self._watcher.look()
            if node.state.endswith('failed') and not node.locked_by:
                raise exception.LabError(
                    f'{self._site.node.name} is in "{node.state}": {node.last_error}'
                )
            if condition(node):
                return node
            if place != (node.state, node.step):
                place = (node.state, node.step)
                deadline = time.monotonic() + self._timeout
            if time.monotonic() > deadline:
                raise exception.LabError(
                    f'gave up waiting for {what}: no progress in {self._timeout:g} s'
                )
            time.sleep(0.1)

    def _spring(self, ambush: faults.Ambush, has_ended: Condition) -> None:
        what = f'the moment "{ambush.fault.moment}"'
        self._wait(lambda node: ambush.machine_is_there(node) or has_ended(node), what)
        with self._site.server.paused():
            node = self._wait(
                lambda node: ambush.conductor_is_there(node) or has_ended(node), what
            )
            if not ambush.machine_is_there(node):
                raise exception.LabError(f'the lab missed {what}')
            ambush.strike()
            self._lost_at = time.monotonic()

    def _prepare(self, operation: Operation) -> dict[str, str]:
        """Return the arguments of the operation's verb."""
        where = self._site
        api, node = where.api, where.node
        is_manageable = api.show(node)['provision_state'] == 'manageable'
        api.update(node, {'automated_clean': operation is Operation.CLEANING})
        if operation in (Operation.DEPLOYMENT, Operation.RESCUE):
            source = {
                'instance_info/image_source': where.image_url,
                'instance_info/image_os_hash_algo': 'sha256',
                'instance_info/image_os_hash_value': where.image.sha256,
            }
            api.update(node, source)
        if operation is Operation.RAMDISK_DEPLOYMENT:
            linux = dataclasses.asdict(where.linux_images)
            api.update(node, {'deploy_interface': 'ramdisk', 'instance_info': linux})
        if is_manageable and _COURSES[operation][0] == 'active':
            api.move(node, 'provide', 'available')
        if operation is not Operation.RESCUE:
            return {}
        if is_manageable:
            api.adopt(node)
        return {'rescue_password': os.urandom(8).hex()}

    def _verify(self, operation: Operation) -> str:
        """Look past Ironic's word for it. Return what was seen."""
        where = self._site
        match operation:
            case Operation.INSPECTION:
                found = where.api.request('GET', f'nodes/{where.node.uuid}/inventory')
                nics = [nic['mac_address'] for nic in found['inventory']['interfaces']]
                is_well = nics == [where.node.mac]
                claim = "The inventory has the machine's NIC."
            case Operation.CLEANING:
                is_well = not where.server.read_disk(512).endswith(image.BOOT_SIGNATURE)
                claim = "The former tenant's partition table is gone."
            case Operation.DEPLOYMENT if where.layout.secure_boot:
                # The agent rewrites a GPT, so the bytes differ.
                is_well = image.MARKER in where.server.console()
                claim = "The disk's own shim and GRUB have run."
            case Operation.DEPLOYMENT:
                is_well = where.server.read_disk(image.SIZE) == where.image.content
                claim = 'The disk holds the image byte for byte, and has booted.'
            case Operation.RESCUE:
                is_well = 'finalize_rescue' in where.server.console()
                claim = 'The agent has set the rescue password.'
            case Operation.RAMDISK_DEPLOYMENT:
                report = guest.report(where.server.console()) or ''
                is_well = guest.node_name(report) == where.node.name
                claim = "The machine runs its own node's ramdisk."
        if not is_well:
            raise exception.LabError(f'after the {operation}, this is false: {claim}')
        return claim


def _has_booted(operation: Operation, console: str) -> bool:
    if operation is Operation.DEPLOYMENT:
        return image.MARKER in console
    return operation is not Operation.RAMDISK_DEPLOYMENT or bool(guest.report(console))
