"""When and how the host that has the node is lost."""

import dataclasses
import enum

from ironic_netboot.lab.deploy import site
from ironic_netboot.lab.deploy import timeline


class Moment(enum.StrEnum):
    SCRIPT = 'script'
    KERNEL = 'kernel'
    INSPECTION = 'inspection'
    HEARTBEAT = 'heartbeat'
    IMAGE = 'image'
    LOCK = 'lock'


class Loss(enum.StrEnum):
    #: Its processes are gone, so it refuses connections.
    KILLED = 'killed'
    #: Every packet to it or from it is dropped.
    DARK = 'dark'
    #: It accepts connections and answers none, until it is thawed.
    FROZEN = 'frozen'


_DESCRIPTIONS = {
    Moment.SCRIPT: 'before the machine asks for its script',
    Moment.KERNEL: 'in the middle of the kernel download',
    Moment.INSPECTION: 'before the agent posts its inspection data',
    Moment.HEARTBEAT: 'between two heartbeats',
    Moment.IMAGE: 'in the middle of the image download',
    Moment.LOCK: 'while it holds the lock for tear_down_agent',
}


@dataclasses.dataclass(frozen=True)
class Fault:
    moment: Moment
    loss: Loss = Loss.KILLED


class Ambush:
    """Waits for a fault's moment in one operation. Make it before that starts."""

    def __init__(self, where: site.Site, fault: Fault) -> None:
        self._site = where
        self.fault = fault
        self._files = where.files[where.owner]
        self._console_before = len(where.server.console())
        self._power_before = len(where.server.power_requests())
        if fault.moment in (Moment.KERNEL, Moment.IMAGE):
            self._files.slow_down(fault.moment)

    def _printed(self, text: str) -> bool:
        return text in self._site.server.console()[self._console_before :]

    def machine_is_there(self, node: timeline.Progress) -> bool:
        """Whether the machine is at the moment, and not beyond it."""
        match self.fault.moment:
            case Moment.SCRIPT:
                power = self._site.server.power_requests()[self._power_before :]
                is_on = any(each.reset_type == 'On' for each in power)
                return is_on and not self._printed('Asking')
            case Moment.KERNEL:
                return self._files.is_sending()
            case Moment.INSPECTION:
                has_started = self._printed('Starting ironic-python-agent')
                return has_started and not self._printed('Posting collected data')
            case Moment.IMAGE:
                return node.step == 'write_image' and self._files.is_sending()
            case Moment.HEARTBEAT:
                # Ask the agent: nginx logs a download whose end is still on its way.
                return node.step == 'write_image' and self._printed('Image streamed')
            case Moment.LOCK:
                return node.step == 'tear_down_agent' and self._printed('Powering off')

    def conductor_is_there(self, node: timeline.Progress) -> bool:
        """Only ``lock`` is to catch the conductor at work on the node."""
        wanted = self._site.owner.name if self.fault.moment is Moment.LOCK else None
        return node.locked_by == wanted

    def strike(self) -> None:
        victim = self._site.owner
        if self.fault.loss is Loss.KILLED:
            victim.kill()
        else:
            if self.fault.loss is Loss.DARK:
                self._site.bridge.cut_off(victim.api.host)
            # A dark host is stopped too, not killed. MariaDB and RabbitMQ are on
            # loopback, and would see a killed one close its connections.
            victim.ironic.freeze()
            victim.file_server.freeze()
        self._site.say(
            f'*** Host {victim.name} is {self.fault.loss}, with its conductor, API '
            f'and file server, {_DESCRIPTIONS[self.fault.moment]}.'
        )


def thaw(where: site.Site) -> None:
    where.owner.ironic.thaw()
    where.owner.file_server.thaw()
    where.say(f'*** Host {where.owner.name} is thawed.')
