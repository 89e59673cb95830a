"""A limit on the whole of a call that has none of its own."""

from collections.abc import Callable
from concurrent import futures
import threading
from typing import TypeVar

T = TypeVar('T')


def within(seconds: float, call: Callable[[], T]) -> T:
    """Raise TimeoutError once the time is up, and leave the call to end by itself."""
    answer: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            answer.set_result(call())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answer.result(seconds)
