"""Find the few items that spoil a batch, in few of the slow tests that Kea takes."""

from collections.abc import Callable
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar('T')


def find(batch: Sequence[T], passes: Callable[[Sequence[T]], bool]) -> list[T]:
    if not batch or passes(batch):
        return []
    if len(batch) == 1:
        return list(batch)
    return find(batch[::2], passes) + find(batch[1::2], passes)
