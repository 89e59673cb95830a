"""Errors as they may appear in a log or in a node's history."""

import re

_URL_SECRETS = re.compile(r'(?<=://)[^/\s@]+(?=@)|(?<=\?)[^\s"\']+=[^\s"\']*')


def summary(error: BaseException) -> str:
    """Leave out the traceback or SQL that may trail it, and secrets in URLs."""
    first_line = str(error).strip().partition('\n')[0]
    return _URL_SECRETS.sub('***', first_line)[:500] or type(error).__name__
