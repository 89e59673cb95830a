"""A seeded schedule of faults, one host at a time."""

import dataclasses
import random
import time

# Ironic frees a lock after 60 s without a heartbeat, and its ring may lag by 15 s.
_LONG = (85, 95)
# Each round has all of these, in a random order: the kind, and how long it lasts.
_ROUND = (
    ('killed', _LONG),
    ('frozen', _LONG),
    ('killed', (0, 2)),
    ('killed', (2, 15)),
    ('frozen', (3, 35)),
    ('shut down', (0, 2)),
)
_CALM_SECONDS = (3, 15)
_AIM_SECONDS = 15


@dataclasses.dataclass(frozen=True)
class Fault:
    calm: float
    host: int
    kind: str
    seconds: float
    #: Wait for the host to work on a node. Chance alone might never find it so.
    is_aimed: bool

    def __str__(self):
        moment = 'once it works on a node' if self.is_aimed else 'whatever it is doing'
        return (
            f'after {self.calm:.0f} s of calm, host {self.host + 1} is {self.kind} '
            f'for {self.seconds:.0f} s, {moment}'
        )


def schedule(seed, hosts):
    """Yield faults without end."""
    dice = random.Random(f'{seed} faults')
    while True:
        for kind, seconds in dice.sample(_ROUND, len(_ROUND)):
            yield Fault(
                dice.uniform(*_CALM_SECONDS),
                dice.randrange(hosts),
                kind,
                dice.uniform(*seconds),
                is_aimed=dice.random() < 0.5 or seconds == _LONG,
            )


def _is_at_work(site, member):
    # A lock in a wait state cuts nothing off.
    return any(each.endswith('ing)') for each in site.locked_by(member))


def inflict(fault, site, say):
    """Return when the host is up again."""
    victim = site.cluster.hosts[fault.host]
    time.sleep(fault.calm)
    deadline = time.monotonic() + (_AIM_SECONDS if fault.is_aimed else 0)
    while time.monotonic() < deadline and not _is_at_work(site, victim):
        time.sleep(0.1)
    if fault.kind == 'frozen':
        victim.ironic.freeze()
        victim.file_server.freeze()
    elif fault.kind == 'killed':
        victim.kill()
    else:
        victim.stop()
    say(f'{fault}. Its locks: {", ".join(site.locked_by(victim)) or "none"}')
    time.sleep(fault.seconds)
    if fault.kind == 'frozen':
        victim.ironic.thaw()
        victim.file_server.thaw()
    else:
        victim.start()
        victim.wait()
    say(f'host {fault.host + 1} is back')
