"""Finding and wrapping a seam, which is written as ``module:attribute``."""

from collections.abc import Callable
import functools
import importlib
from importlib import metadata
from typing import Any

from ironic_netboot.common import exception


def locate(seam: str) -> tuple[Any, str]:
    """Return the object that has the seam, and the attribute's name."""
    module, _, path = seam.partition(':')
    *parents, name = path.split('.')
    try:
        owner = functools.reduce(getattr, parents, importlib.import_module(module))
        getattr(owner, name)
    except (ImportError, AttributeError) as error:
        raise exception.IncompatibleIronic(
            f'ironic-netboot needs {seam}, which Ironic '
            f'{metadata.version("ironic")} does not have: {error}'
        ) from None
    return owner, name


def get(seam: str) -> Any:
    return getattr(*locate(seam))


def wrap(seam: str, wrapper: Callable[..., Any]) -> None:
    """Send calls to ``wrapper(original, ...)``, in place of any earlier wrapper."""
    owner, name = locate(seam)
    current = getattr(owner, name)
    original = getattr(current, '_netboot_original', current)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    wrapped._netboot_original = original  # type: ignore[attr-defined]
    setattr(owner, name, wrapped)
