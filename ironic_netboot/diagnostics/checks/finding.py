"""One thing that a check saw."""

import dataclasses

from oslo_upgradecheck.upgradecheck import Code

from ironic_netboot.common import redact


@dataclasses.dataclass(frozen=True)
class Finding:
    code: Code
    cause: str
    fix: str | None = None
    #: False if the check could not look.
    is_seen: bool = True

    def __str__(self) -> str:
        # A cause may quote a URL from the configuration, or a server's words.
        cause = redact.summary(Exception(self.cause)).rstrip('.')
        cause = ''.join(each if each.isprintable() else '?' for each in cause)
        return f'{cause}. Fix: {self.fix}.' if self.fix else f'{cause}.'


def note(text: str) -> Finding:
    return Finding(Code.SUCCESS, text)


def unseen(why: str) -> Finding:
    """Nothing is known against the site, so the exit status stays 0."""
    return Finding(Code.SUCCESS, f'Not checked: {why}', is_seen=False)


def warning(cause: str, fix: str) -> Finding:
    return Finding(Code.WARNING, cause, fix)


def failure(cause: str, fix: str) -> Finding:
    return Finding(Code.FAILURE, cause, fix)
