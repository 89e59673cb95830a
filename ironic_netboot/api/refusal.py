"""Why a request gets the 404. The client never learns it; the log does."""

import enum


class Reason(enum.StrEnum):
    BAD_REQUEST = 'bad-request'
    NETWORK = 'network'
    UNKNOWN_MAC = 'unknown-mac'
    POLICY = 'policy'
    STATE = 'state'
    NO_SCRIPT = 'no-script'
    INVALID_SCRIPT = 'invalid-script'
    CONDUCTOR = 'conductor'
    DATABASE = 'database'
    INTERNAL = 'internal'


class Refusal(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def summary(error: BaseException) -> str:
    """Describe an error without the traceback or SQL that may trail it."""
    first_line = str(error).strip().partition('\n')[0]
    return first_line[:500] or type(error).__name__
