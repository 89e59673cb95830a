"""Commands for Kea's daemons, with failover between them."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
import logging
import time
from typing import Any
from typing import TypeVar

import tenacity

from ironic_netboot.common import exception
from ironic_netboot.kea import infiniband
from ironic_netboot.kea import options
from ironic_netboot.kea import program
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.control import channels
from ironic_netboot.kea.options import Json

LOG = logging.getLogger(__name__)

T = TypeVar('T')

VERSIONS = (4, 6)

_DONE, _UNSUPPORTED, _EMPTY = 0, 2, 3
# For so many seconds after a failure, a daemon is asked only if no other answers.
_REST = 30

# The control agent has no result codes for these, only words.
_AGENT_HAS_NO_SOCKET = 'forwarding socket is not configured'
_AGENT_CANNOT_FORWARD = 'unable to forward command'


class ControlError(exception.NetbootError):
    """A command failed. The message names the server and the cause."""

    def __init__(self, message: str = '', cause: str | None = None) -> None:
        super().__init__(message)
        #: For a report that names the server already. By default the whole message.
        self.cause = message if cause is None else cause


class Unreachable(ControlError):
    """No answer came, so the command may or may not have run."""


class Denied(ControlError):
    """The credentials or a certificate were not accepted."""


class NotServed(ControlError):
    """No daemon of this IP version is behind the URL."""


class Rejected(ControlError):
    """Kea answered with an error."""


class Unsupported(Rejected):
    """This Kea lacks the command, or has not loaded the hook that brings it."""


class Daemon:
    """The kea-dhcp4 or kea-dhcp6 behind one URL. Each command is tried once."""

    def __init__(
        self, channel: channels.Channel, version: int, identified: bool = False
    ) -> None:
        """With ``identified``, trust that the URL leads to a daemon of this version."""
        self.url = channel.url
        self.version = version
        self._channel = channel
        self._is_there: bool | None = identified or None
        self._rests_until = 0.0

    def __str__(self) -> str:
        return f'kea-dhcp{self.version} at {self.url}'

    @property
    def resting(self) -> bool:
        """Whether it failed to answer lately, so that others should be asked first."""
        return time.monotonic() < self._rests_until

    def call(self, command: str, arguments: Json | None = None) -> Json:
        """Return the answer's arguments, which are empty if Kea found nothing."""
        self.identify()
        return self._send(command, arguments)

    def identify(self) -> None:
        """Raise NotServed if the URL leads to the other IP version's daemon.

        A daemon's own socket ignores ``service``, and kea-dhcp6 would answer
        a question about IPv4 leases with "none".
        """
        if self._is_there is None:
            self._is_there = f'Dhcp{self.version}' in self._send('config-get')
        if not self._is_there:
            raise NotServed(f'there is no {self}')

    def config_get(self) -> Json:
        """Return what is inside ``Dhcp4`` or ``Dhcp6``."""
        try:
            return self.call('config-get')[f'Dhcp{self.version}']
        except KeyError:
            raise NotServed(f'there is no {self}') from None

    def config_test(self, config: Json) -> None:
        if ha.relationships_of(config) and self._test_would_part_the_pair():
            return
        self.call('config-test', {f'Dhcp{self.version}': config})

    def _test_would_part_the_pair(self) -> bool:
        """These stay in test mode, in which a reload shuts out their partner."""
        about = self.call('version-get').get('extended', '')
        return (2, 7) <= program.parse_release(about) < (3, 0, 4)

    def config_set(self, config: Json) -> None:
        """Test it first: after a rejected ``config-set``, Kea serves nobody."""
        self.config_test(config)
        self.call('config-set', {f'Dhcp{self.version}': config})

    def config_write(self) -> str:
        """Save the running configuration over its file, and return the file's name."""
        return self.call('config-write').get('filename', '')

    def statistic(self, name: str) -> Any:
        """Return the newest sample, or None if Kea has no such statistic."""
        samples = self.call('statistic-get', {'name': name}).get(name)
        return samples[0][0] if samples else None

    def _send(self, command: str, arguments: Json | None = None) -> Json:
        request: Json = {'command': command, 'service': [f'dhcp{self.version}']}
        if arguments is not None:
            request['arguments'] = arguments
        try:
            answer = self._channel.exchange(request)
        except channels.Denied as error:
            raise Denied(f'{self}: {error}', str(error)) from None
        except channels.ChannelError as error:
            raise self._lost(str(error)) from None

        self._rests_until = 0.0
        if answer['result'] in (_DONE, _EMPTY):
            return answer.get('arguments') or {}
        text = ' '.join(str(answer.get('text', 'no reason given')).split())
        if answer['result'] == _UNSUPPORTED:
            raise Unsupported(f'{self} lacks the command {command}')
        if text.startswith(_AGENT_HAS_NO_SOCKET):
            raise NotServed(f'there is no {self}')
        if text.startswith(_AGENT_CANNOT_FORWARD):
            raise self._lost(f'the control agent is {text}')
        for password in options.passwords(arguments):
            text = text.replace(password, '***')
        raise Rejected(f'{self} rejected {command}: {text}')

    def _lost(self, cause: str) -> Unreachable:
        self._rests_until = time.monotonic() + _REST
        return Unreachable(f'{self}: {cause}', cause)


def subnets_of(config: Json) -> list[Json]:
    """Return a daemon's subnets, with those in its shared networks, and no twins."""
    return [each for each in _all_subnets(config) if not infiniband.original_id(each)]


def twins_of(config: Json) -> dict[int, int]:
    """Return the id of each subnet's twin, by its own: see ``kea.infiniband``."""
    return {
        original: each['id']
        for each in _all_subnets(config)
        if (original := infiniband.original_id(each))
    }


def _all_subnets(config: Json) -> Iterator[Json]:
    for holder in (config, *config.get('shared-networks', [])):
        for version in VERSIONS:
            yield from holder.get(f'subnet{version}', [])


class Client:
    """Sends commands to all of a site's daemons, or to the first that answers.

    Keep the object: it remembers which daemon is behind each URL, and which ones failed
    lately. Threads may share it.
    """

    def __init__(
        self,
        urls: Sequence[str],
        *,
        username: str | None = None,
        password: str | None = None,
        cafile: str | None = None,
        certfile: str | None = None,
        keyfile: str | None = None,
        timeout: float = 5.0,
        retries: int = 2,
    ) -> None:
        if not urls:
            raise exception.InvalidConfiguration('no URL of a Kea server is given')
        credentials = channels.Credentials(
            username, password, cafile, certfile, keyfile
        )
        ways = [
            channels.from_url(url, credentials, timeout) for url in dict.fromkeys(urls)
        ]
        self._daemons = {
            version: [Daemon(channel, version) for channel in ways]
            for version in VERSIONS
        }
        self._retries = retries

    def daemons(self, version: int) -> list[Daemon]:
        """Return one for each URL. Those that are not there raise NotServed."""
        return list(self._daemons[version])

    def call(self, version: int, command: str, arguments: Json | None = None) -> Json:
        """Send a command that is safe to repeat to the first daemon that answers."""
        return self.ask(version, lambda daemon: daemon.call(command, arguments))

    def ask(self, version: int, job: Callable[[Daemon], T]) -> T:
        """Return the job's result from the first daemon that can do it."""
        return self.retrying(lambda: self._results(version, job, every=False))[0]

    def ask_each(self, version: int, job: Callable[[Daemon], T]) -> list[T]:
        """Return the job's results from all that can do it: one at least."""
        return self.retrying(lambda: self._results(version, job, every=True))

    def retrying(self, attempt: Callable[[], T]) -> T:
        """Repeat the attempt, a bounded number of times, while no answer comes."""
        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unreachable),
            stop=tenacity.stop_after_attempt(1 + self._retries),
            wait=tenacity.wait_random_exponential(multiplier=0.25, max=2),
            reraise=True,
        )(attempt)

    def _results(
        self, version: int, job: Callable[[Daemon], T], every: bool
    ) -> list[T]:
        results: list[T] = []
        failures: list[ControlError] = []
        for daemon in sorted(self._daemons[version], key=lambda each: each.resting):
            if results and (daemon.resting or not every):
                break
            try:
                results.append(job(daemon))
            except NotServed:
                continue
            except ControlError as error:
                failures.append(error)
        if not results:
            raise self._summary(version, failures)
        for failure in failures:
            LOG.warning('Going on without %s', failure)
        return results

    def _summary(self, version: int, failures: list[ControlError]) -> ControlError:
        if not failures:
            urls = ', '.join(daemon.url for daemon in self._daemons[version])
            return NotServed(f'there is no kea-dhcp{version} at {urls}')
        kinds = [type(each) for each in failures]
        kind = Unreachable if Unreachable in kinds else kinds[0]
        return kind('; '.join(map(str, failures)))


def for_versions(
    job: Callable[[int], list[T]],
    versions: Sequence[int],
    on_gap: Callable[[ControlError], object],
) -> list[T]:
    """Join the job's results for the IP versions that answer: one at least.

    A stock control agent offers both versions even where only one runs, so the
    other's silence goes to ``on_gap`` and is no failure.
    """
    results: list[T] = []
    failures: list[ControlError] = []
    for version in versions:
        try:
            results += job(version)
        except (NotServed, Unreachable) as error:
            failures.append(error)
    gaps = [each for each in failures if isinstance(each, Unreachable)]
    if len(failures) == len(versions):
        told = gaps or failures
        raise type(told[0])('; '.join(map(str, told)))
    for gap in gaps:
        on_gap(gap)
    return results
