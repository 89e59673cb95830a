"""Hooks the table of moved names into Python's imports."""

from collections.abc import Sequence
import importlib
from importlib import abc
from importlib import machinery
import pkgutil
import sys
import types
from typing import Any

from ironic_netboot._released import moved

_ROOT = 'ironic_netboot'


def _from_root(table: dict[str, str]) -> dict[str, str]:
    return {f'{_ROOT}.{old}': f'{_ROOT}.{new}' for old, new in table.items()}


_MODULES = _from_root(moved.MODULES)
# A moved module was also an attribute of its package.
_ATTRIBUTES = _from_root(moved.NAMES) | {
    ':'.join(old.rsplit('.', 1)): new for old, new in _MODULES.items()
}
_WITH_OLD_ATTRIBUTES = {name.partition(':')[0] for name in _ATTRIBUTES}


def _add_old_attributes(module: types.ModuleType) -> None:
    def find(name: str) -> Any:
        if new := _ATTRIBUTES.get(f'{module.__name__}:{name}'):
            return pkgutil.resolve_name(new if ':' in new else f'{new}:')
        raise AttributeError(f'module {module.__name__!r} has no attribute {name!r}')

    vars(module)['__getattr__'] = find


class _Alias(abc.Loader):
    """Gives the moved module itself, so patching either name changes both."""

    def exec_module(self, module: types.ModuleType) -> None:
        old = module.__name__
        sys.modules[old] = importlib.import_module(_MODULES[old])


class _WithOldAttributes(machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        _add_old_attributes(module)


class _Finder(abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> machinery.ModuleSpec | None:
        if name in _MODULES:
            return machinery.ModuleSpec(name, _Alias())
        if name not in _WITH_OLD_ATTRIBUTES:
            return None
        spec = machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin:
            spec.loader = _WithOldAttributes(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    _add_old_attributes(sys.modules[_ROOT])
