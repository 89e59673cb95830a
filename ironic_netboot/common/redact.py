"""Errors and URLs as they may appear in a log, a report or a node's history."""

import re

_URL_SECRETS = re.compile(r'(?<=://)[^/\s@]+(?=@)|(?<=\?)[^\s"\']+=[^\s"\']*')


def summary(error: BaseException) -> str:
    """Leave out the traceback or SQL that may trail it, and secrets in URLs."""
    first_line = str(error).strip().partition('\n')[0]
    return _URL_SECRETS.sub('***', first_line)[:500] or type(error).__name__


def url(text: str) -> str:
    """Hide the credentials and the query, however badly they are escaped."""
    match = re.match(r'(?:[A-Za-z][A-Za-z0-9+.-]*:(?://)?)?', text)
    assert match is not None
    credentials, at, place = text[match.end() :].rpartition('@')
    if '?' in credentials:
        # Either may hold the other's separator, so no part is surely harmless.
        return f'{match[0]}***'
    return match[0] + ('***@' if at else '') + re.sub(r'([?#]).+', r'\1***', place)


def printable(text: str) -> str:
    """Spell out line breaks and escapes, which a terminal or a log would obey."""
    return text if text.isprintable() else text.encode('unicode_escape').decode()
