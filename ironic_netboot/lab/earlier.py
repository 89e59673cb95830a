"""The code of an earlier release, from the history of the clone that this runs from."""

from collections.abc import Iterator
import contextlib
import pathlib
import sys
import tempfile

from ironic_netboot.lab import process

__all__: list[str] = []


@contextlib.contextmanager
def environment_of(release: str) -> Iterator[dict[str, str]]:
    """Yield the variables that make our commands run that release's code."""
    with tempfile.TemporaryDirectory() as name:
        folder, clone = pathlib.Path(name), pathlib.Path(__file__).parents[2]
        archive = folder / 'source.tar'
        process.run('git', 'archive', '--output', archive, release, cwd=clone)
        process.run('tar', '--extract', '--file', archive, cwd=folder)
        env = {'PYTHONPATH': name}
        code = 'import ironic_netboot; print(ironic_netboot.__file__)'
        found = process.run(sys.executable, '-P', '-c', code, env=env)
        assert found.startswith(name), f'{release} is hidden by {found}'
        yield env
