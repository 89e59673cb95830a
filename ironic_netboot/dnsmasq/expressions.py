"""Kea's test expressions, with the constants folded away."""

from collections.abc import Callable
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


def has_octet(source: str, value: bytes) -> str:
    """Kea 2 cannot search, but it can split at one octet."""
    return f'not (split({source},{literal(value)},1) == {source})'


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


class Names:
    """Gives long tests a class of their own, so that other tests need not repeat them.

    Without it, a chain of tests that each use the last one would grow without bounds.
    """

    _LONG = 200

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._numbers: dict[str, int] = {}
        self._tests: list[str] = []

    def short(self, test: str) -> str:
        if len(test) <= self._LONG:
            return test
        if test not in self._numbers:
            self._numbers[test] = len(self._tests)
            self._tests.append(test)
        return member(f'{self._prefix}-{self._numbers[test]}')

    def needed_by(self, tests: Iterable[str]) -> dict[str, str]:
        """Return the test of each class that these use, in the order to try them."""
        found: set[int] = set()
        waiting = list(tests)
        while waiting:
            used = re.findall(rf"member\('{self._prefix}-([0-9]+)'\)", waiting.pop())
            new = set(map(int, used)) - found
            found |= new
            waiting += (self._tests[number] for number in new)
        return {f'{self._prefix}-{n}': self._tests[n] for n in sorted(found)}


class FirstFit:
    """Of tests that are given in order, lets a client pass only the first that fits."""

    def __init__(self, short: Callable[[str], str], taken: str = FALSE) -> None:
        self._short = short
        #: True for the clients that some test so far fits.
        self.taken = short(taken)

    def next(self, test: str) -> str:
        only = self.rest(test)
        self.taken = self._short(any_of([self.taken, test]))
        return only

    def rest(self, test: str) -> str:
        """Like ``next``, but leave its clients to the later tests too."""
        return all_of([test, negate(self.taken)])


def early_classes(
    names: Names, tests: dict[str, str], later: Iterable[str] = ()
) -> list[dict[str, str]]:
    """Return a class for each named test that can be true.

    Before them come the classes of ``names`` that these or the ``later`` tests use.
    """
    wanted = {name: test for name, test in tests.items() if test != FALSE}
    needed = names.needed_by([*wanted.values(), *later])
    return [{'name': name, 'test': test} for name, test in (needed | wanted).items()]
