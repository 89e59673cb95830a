"""Why a request gets the 404. The client never learns it; the log does."""

import enum
import random

_MAX_RETRY_AFTER = 10


class Reason(enum.StrEnum):
    BAD_REQUEST = 'bad-request'
    TURNED_OFF = 'turned-off'
    NETWORK = 'network'
    UNKNOWN_MAC = 'unknown-mac'
    POLICY = 'policy'
    STATE = 'state'
    NO_SCRIPT = 'no-script'
    INVALID_SCRIPT = 'invalid-script'
    CONDUCTOR = 'conductor'
    TAKEOVER = 'takeover'
    DATABASE = 'database'
    OVERLOAD = 'overload'
    INTERNAL = 'internal'


# Without Retry-After, an outage would send a known machine to the fallback.
_OUTAGES = {Reason.CONDUCTOR, Reason.TAKEOVER, Reason.DATABASE, Reason.OVERLOAD}


class Refusal(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.retry_after: int | None = None
        if reason in _OUTAGES:
            self.advise_retry()

    def advise_retry(self, at_least: float = 0) -> None:
        # Random, so that machines that asked together do not return together.
        seconds = random.randint(1, 3) + int(at_least)
        self.retry_after = max(self.retry_after or 0, min(seconds, _MAX_RETRY_AFTER))
