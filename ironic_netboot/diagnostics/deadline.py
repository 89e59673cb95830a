"""A limit on the whole of a call that has none of its own."""

from collections.abc import Callable
from concurrent import futures
import threading
from typing import TypeVar

T = TypeVar('T')


def start(call: Callable[[], T]) -> futures.Future[T]:
    """Run it on a thread that, unlike a pool's, does not hold up the process's exit."""
    answer: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer


def within(seconds: float, call: Callable[[], T]) -> T:
    """Raise TimeoutError once the time is up, and leave the call to end by itself."""
    return start(call).result(seconds)
