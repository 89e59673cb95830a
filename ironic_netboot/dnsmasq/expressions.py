"""Kea's test expressions, with the constants folded away."""

from collections.abc import Iterable
import re

TRUE = "member('ALL')"
FALSE = f'not {TRUE}'
KNOWN = "member('KNOWN')"


def member(name: str) -> str:
    return f"member('{name}')"


def reserved(name: str) -> str:
    """Naming KNOWN makes Kea run the test after it has looked for a reservation."""
    return all_of([KNOWN, member(name)])


def literal(value: bytes) -> str:
    if re.fullmatch(rb'[\w:./-]+', value):
        return f"'{value.decode()}'"
    return f'0x{value.hex()}'


def holds(source: str, offset: int, value: bytes) -> str:
    return f'substring({source},{offset},{len(value)}) == {literal(value)}'


def all_of(tests: Iterable[str]) -> str:
    return _join(' and ', tests, TRUE, FALSE)


def any_of(tests: Iterable[str]) -> str:
    return _join(' or ', tests, FALSE, TRUE)


def negate(test: str) -> str:
    return TRUE if test == FALSE else f'not {_group(test)}'


def _join(word: str, tests: Iterable[str], neutral: str, decisive: str) -> str:
    terms = [each for each in dict.fromkeys(tests) if each != neutral]
    if decisive in terms:
        return decisive
    if len(terms) < 2:
        return terms[0] if terms else neutral
    return word.join(map(_group, terms))


def _group(test: str) -> str:
    return f'({test})' if ' and ' in test or ' or ' in test else test
