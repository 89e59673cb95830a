"""A seeded schedule of faults, one host at a time."""

import dataclasses
import random
import time

# Ironic frees a lock after 60 s without a heartbeat, and its ring may lag by 15 s.
_LONG = (85, 95)
_CALM_SECONDS = (3, 15)
_AIM_SECONDS = 20

# Chance alone might never hit a delicate moment, so some faults wait for one.
_AT_WORK = 'once it works on a node'
_BEFORE_SCRIPT = 'once a machine is about to ask for a script that it holds'
_ANY_TIME = 'whatever it is doing'
# Each round has all of these in a random order: the kind, its seconds, and its moment.
_ROUND = (
    ('killed', _LONG, _AT_WORK),
    ('frozen', _LONG, _AT_WORK),
    ('killed', (0, 2), _AT_WORK),
    ('killed', (2, 15), _BEFORE_SCRIPT),
    ('frozen', (15, 35), _BEFORE_SCRIPT),
    ('frozen', (2, 10), _ANY_TIME),
    ('shut down', (0, 2), _ANY_TIME),
)


@dataclasses.dataclass(frozen=True)
class Fault:
    calm: float
    host: int
    kind: str
    seconds: float
    moment: str

    def __str__(self):
        return (
            f'after {self.calm:.0f} s of calm, host {self.host + 1} is {self.kind} '
            f'for {self.seconds:.0f} s, {self.moment}'
        )


def schedule(seed, hosts):
    """Yield faults without end."""
    dice = random.Random(f'{seed} faults')
    while True:
        for kind, seconds, moment in dice.sample(_ROUND, len(_ROUND)):
            calm, host = dice.uniform(*_CALM_SECONDS), dice.randrange(hosts)
            yield Fault(calm, host, kind, dice.uniform(*seconds), moment)


def _has_come(moment, site, member):
    if moment == _AT_WORK:
        # A lock in a wait state cuts nothing off.
        return any(each.endswith('ing)') for each in site.locked_by(member))
    if moment == _BEFORE_SCRIPT:
        held = site.held_by(member)
        return any(each.is_in_post and each.name in held for each in site.machines)
    return True


def inflict(fault, site, say):
    """Return when the host is up again."""
    victim = site.cluster.hosts[fault.host]
    time.sleep(fault.calm)
    deadline = time.monotonic() + _AIM_SECONDS
    while time.monotonic() < deadline and not _has_come(fault.moment, site, victim):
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
