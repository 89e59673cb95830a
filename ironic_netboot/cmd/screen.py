"""Lines on a terminal, in colour and redrawn in place. A pipe gets plain text."""

from collections.abc import Callable
from collections.abc import Iterable
from collections.abc import Iterator
import contextlib

from rich import console
from rich import live
from rich import text

from ironic_netboot.diagnostics.fleet.text_view import Line

__all__: list[str] = []


def _styled(line: Line) -> text.Text:
    # Text, since the library would read a plain string's brackets as markup.
    style = 'bold' if line.is_heading else 'red' if line.is_trouble else ''
    return text.Text(line.text, style, no_wrap=True, overflow='ellipsis')


def show(lines: Iterable[Line]) -> None:
    terminal = console.Console(soft_wrap=True)
    if terminal.is_terminal:
        terminal.print(text.Text('\n').join(map(_styled, lines)))
    else:
        print('\n'.join(line.text for line in lines), flush=True)


@contextlib.contextmanager
def redrawn() -> Iterator[Callable[[Iterable[Line]], None]]:
    """Yield a function that replaces the lines. In a pipe they follow each other."""
    terminal = console.Console()
    if not terminal.is_terminal:
        yield show
        return
    with live.Live(console=terminal, auto_refresh=False) as area:

        def draw(lines: Iterable[Line]) -> None:
            fitted = list(lines)
            # The last line is a summary, which a full screen must not push off.
            if len(fitted) >= terminal.height:
                fitted[max(terminal.height - 3, 0) : -1] = [Line('...')]
            area.update(console.Group(*map(_styled, fitted)), refresh=True)

        yield draw
