"""Builds Containerfiles and runs containers, with namespaces and overlays alone."""

from collections.abc import Callable
from collections.abc import Mapping
from collections.abc import Sequence
import dataclasses
import fcntl
import hashlib
import os
import pathlib
import re
import shlex
import shutil
import ssl
import string
import tempfile

import psutil

from ironic_netboot.lab import packages
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import sources

_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin'
# Whatever a container mounts or starts ends with it.
_UNSHARE = ('unshare', '--mount', '--pid', '--ipc', '--uts', '--fork', '--kill-child')
# No image installs these, and a change in them would have it built again.
_UNUSED = {'__pycache__', 'deployers', 'recipes'}
_ENTER = """\
set -e
rm -rf upper work
mkdir -p upper work root
mount -t overlay overlay -o lowerdir={layers},upperdir=upper,workdir=work root
mount -t proc proc root/proc
mount --bind -o ro root/proc/sys root/proc/sys
mount -t sysfs -o ro sysfs root/sys
mount -t tmpfs tmpfs root/dev
mkdir -m 1777 root/dev/shm
for name in null zero random urandom fd stdin stdout stderr; do
    cp -a /dev/$name root/dev/
done
bind() {{
    if [ -d "$1" ]; then mkdir -p "root$2"; else touch "root$2"; fi
    mount --bind -o "$3" "$1" "root$2"
}}
"""

#: For each path in the container: what is mounted there, and "ro" or "rw".
Mounts = Mapping[str, tuple[pathlib.Path, str]]


@dataclasses.dataclass(frozen=True)
class Image:
    #: The newest comes first.
    layers: tuple[pathlib.Path, ...]
    env: Mapping[str, str] = dataclasses.field(default_factory=dict)


def upper_constraints() -> pathlib.Path:
    return sources.clone('requirements') / 'upper-constraints.txt'


def cached(name: str, fill: Callable[[pathlib.Path], object]) -> pathlib.Path:
    """Return a folder in the user's cache, which ``fill`` creates the first time."""
    # What a build installs depends on these, although no step's text shows it.
    limits = hashlib.sha256(upper_constraints().read_bytes()).hexdigest()[:8]
    path = packages.cache_folder() / f'metal3-{limits}' / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix('.lock').open('w') as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                fill(pathlib.Path(scratch, 'upper'))
                pathlib.Path(scratch, 'upper').rename(path)
    return path


def _with_env(image: Image, env: Mapping[str, str]) -> list[str]:
    everything = {'PATH': _PATH, 'HOME': '/tmp', **image.env, **env}
    return ['/usr/bin/env', '-i', *map('='.join, everything.items())]


def _launcher(
    folder: pathlib.Path, image: Image, mounts: Mounts, command: Sequence[str]
) -> list[str]:
    script = _ENTER.format(layers=':'.join(map(str, image.layers)))
    for target, (source, mode) in mounts.items():
        script += shlex.join(['bind', str(source), target, mode]) + '\n'
    # The shell stays: a process that changes its user no longer dies with its parent.
    script += f'chroot root {shlex.join(command)} || exit\n'
    # In a file, since the variables hold passwords and errors quote the command.
    (folder / 'enter').write_text(script)
    return [*_UNSHARE, 'sh', 'enter']


class Container(process.Process):
    """It shares the network namespace of the thread that starts it."""

    def __init__(
        self,
        folder: pathlib.Path,
        image: Image,
        spec: Mapping,
        env: Mapping[str, str],
        mounts: Mounts,
    ) -> None:
        """``spec`` is a container of Kubernetes, which drops all capabilities."""
        security = spec['securityContext']
        assert security['capabilities']['drop'] == ['ALL']
        added = [f'+{name.lower()}' for name in security['capabilities'].get('add', [])]
        self._prefix = [
            *_with_env(image, env),
            *('setpriv', '--clear-groups', '--inh-caps=-all'),
            f'--reuid={security.get("runAsUser", 0)}',
            f'--regid={security.get("runAsGroup", 0)}',
            f'--bounding-set={",".join(["-all", *added])}',
        ]
        if not security.get('allowPrivilegeEscalation', True):
            self._prefix.append('--no-new-privs')
        folder.mkdir()
        command = _launcher(folder, image, mounts, [*self._prefix, *spec['command']])
        super().__init__(spec['name'], command, folder)
        # Apache opens /dev/stderr anew, as its own user.
        self.log_path.touch()
        self.log_path.chmod(0o666)

    def execute(self, command: str) -> str:
        """As ``kubectl exec`` does."""
        [shell] = psutil.Process(self.pid).children()
        main = min(shell.children(), key=psutil.Process.create_time)
        words = ['nsenter', f'--target={main.pid}', '--all', '--root', '--wd']
        script = self.log_path.with_name('execute')
        script.write_text(shlex.join([*words, *self._prefix, 'sh', '-c', command]))
        return process.run('sh', script)


def debian() -> Image:
    def fill(root: pathlib.Path) -> None:
        program = process.require_program('mmdebstrap', 'mmdebstrap')
        process.run(program, '--variant=minbase', 'trixie', root, env=os.environ)
        # As in Debian's own image. Kea must not start on the builder's network.
        (root / 'usr/sbin/policy-rc.d').write_text('#!/bin/sh\nexit 101\n')
        (root / 'usr/sbin/policy-rc.d').chmod(0o755)

    return Image((cached('debian-13', fill),))


def _add_layer(
    image: Image, recipe: bytes, fill: Callable[[pathlib.Path], object]
) -> Image:
    name = hashlib.sha256(image.layers[0].name.encode() + recipe).hexdigest()[:16]
    return Image((cached(name, fill), *image.layers), image.env)


def _matches(folder: pathlib.Path, names: Sequence[str]) -> list[pathlib.Path]:
    """One pattern of a COPY may match nothing, but not all of them."""
    paths = []
    for name in names:
        paths += sorted(folder.glob(name)) if '*' in name else [folder / name]
    assert paths, f'{folder} has none of {names}'
    return paths


def _copy(image: Image, paths: Sequence[pathlib.Path], target: str) -> Image:
    files = {}
    for source in paths:
        if not source.is_dir():
            files[pathlib.Path(source.name)] = source.resolve(strict=True)
        for each in sorted(source.rglob('*')):
            name = each.relative_to(source)
            if not each.is_dir() and not _UNUSED & set(name.parts):
                files[name] = each
    digest = hashlib.sha256(target.encode())
    for name, path in files.items():
        digest.update(bytes(name) + (b'' if path.is_symlink() else path.read_bytes()))

    def fill(root: pathlib.Path) -> None:
        for name, path in files.items():
            copy = root / target.lstrip('/') / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, copy, follow_symlinks=False)
        # The newest layer that has a folder decides its mode.
        if (root / 'tmp').exists():
            (root / 'tmp').chmod(0o1777)

    return _add_layer(image, digest.digest(), fill)


def _run(image: Image, command: str, args: Mapping[str, str], mounts: Mounts) -> Image:
    # A build reaches its packages as this machine does.
    authorities = pathlib.Path(ssl.get_default_verify_paths().cafile)
    env = dict.fromkeys(('PIP_CERT', 'SSL_CERT_FILE'), '/run/authorities.crt')
    for name, value in os.environ.items():
        if name in ('PIP_INDEX_URL', 'UV_DEFAULT_INDEX') or name.endswith('_proxy'):
            env[name] = value
    mounts = {
        '/run/authorities.crt': (authorities, 'ro'),
        '/etc/resolv.conf': (pathlib.Path('/etc/resolv.conf'), 'ro'),
        **mounts,
    }

    def fill(upper: pathlib.Path) -> None:
        words = [*_with_env(image, env | dict(args)), 'sh', '-c', command]
        process.run(*_launcher(upper.parent, image, mounts, words), cwd=upper.parent)

    return _add_layer(image, f'{command} {args}'.encode(), fill)


def build(
    containerfile: pathlib.Path,
    base: Image,
    context: pathlib.Path,
    args: Mapping[str, str] | None = None,
    mounts: Mounts | None = None,
    **other_contexts: pathlib.Path,
) -> Image:
    """Run each step on top of ``base``, or take its layer from the cache."""
    text = re.sub(r'(?m)^#.*\n|\\\n', '', containerfile.read_text())
    image, values = base, {}
    for step, rest in re.findall(r'(?m)^(\w+) (.*)', text):
        name, _, value = rest.partition('=')
        if step == 'FROM':
            values.clear()
        elif step == 'ARG':
            values[name] = (args or {}).get(name, value)
        elif step == 'ENV':
            value = string.Template(value).substitute(values)
            image = Image(image.layers, {**image.env, name: value})
        elif step == 'RUN':
            image = _run(image, rest, values, mounts or {})
        else:
            assert step == 'COPY', step
            *names, target = rest.split()
            folder = context
            if names[0].startswith('--from='):
                folder = other_contexts[names.pop(0).removeprefix('--from=')]
            image = _copy(image, _matches(folder, names), target)
    return image
