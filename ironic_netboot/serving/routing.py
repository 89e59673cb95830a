"""Sends the calls of Ironic's own API past a conductor that is gone.

Ironic's hash ring keeps a lost conductor for over a minute, and the agent gives up
sooner than that. Any conductor of a node's ring can take its calls, since the node's
lock is in the database.
"""

from collections.abc import Callable
import itertools

from ironic_netboot.conductor import verdicts
from ironic_netboot.conf import CONF


def choose(ironics_choice: str, candidates: Callable[[], list[str]]) -> str:
    if not CONF.netboot.enable_routing or verdicts.settled(ironics_choice).takes_work:
        return ironics_choice
    others = [each for each in candidates() if each != ironics_choice]
    # Have them all asked at once, so that the silent ones' seconds do not add up.
    for each in others:
        verdicts.latest(each)
    able = (each for each in others if verdicts.settled(each).takes_work)
    # Most calls need no file server, so a conductor without one is better than none.
    running = (
        each
        for each in (ironics_choice, *others)
        if verdicts.settled(each).files_are_lost
    )
    return next(itertools.chain(able, running), ironics_choice)
