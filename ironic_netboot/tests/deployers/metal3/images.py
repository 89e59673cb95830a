"""The recipe's images. These functions download, so call them outside a namespace."""

import functools
import pathlib
import re
import tempfile

from ironic_netboot.lab import packages
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import sources
from ironic_netboot.tests.deployers.metal3 import containers
from ironic_netboot.tests.functional.recipes import recipes_base

RECIPE = recipes_base.ETC / 'metal3'
_HERE = pathlib.Path(__file__).parent


def conda_forge(name: str, *wanted: str) -> pathlib.Path:
    """Return the prefix of programs that Debian 12 does not have."""

    def fill(prefix: pathlib.Path) -> None:
        program = process.require_program('micromamba', 'micromamba')
        process.run(
            program, 'create', '-qy', '-p', prefix, '-c', 'conda-forge', *wanted
        )

    return containers.cached(name, fill)


def _ironic_wheel() -> pathlib.Path:
    """Ironic at the commit that Metal3's own build takes."""
    recipe = (sources.clone('ironic-image') / 'Dockerfile').read_text()
    commit = re.search(r'ARG IRONIC_SOURCE=(\w+)', recipe)[1]

    def fill(folder: pathlib.Path) -> None:
        with tempfile.TemporaryDirectory() as copy:
            process.run('git', 'clone', '-qns', sources.clone('ironic'), copy)
            process.run('git', 'checkout', '-q', commit, cwd=copy)
            process.run(
                *(recipes_base.BIN / 'python', '-m', 'pip', 'wheel', '--no-deps'),
                *('--wheel-dir', folder, copy),
            )
        (folder / 'upper-constraints.txt').write_text(
            containers.upper_constraints().read_text()
        )

    return containers.cached(f'ironic-{commit}', fill)


@functools.cache
def metal3() -> containers.Image:
    return containers.build(
        _HERE / 'Containerfile.base',
        containers.debian(),
        sources.clone('ironic-image'),
        python=conda_forge('python', 'python=3.12'),
        wheel=_ironic_wheel(),
        tools=recipes_base.BIN,
        loaders=packages.loaders('amd64') / 'usr/lib/ipxe',
    )


def _build_ours(name: str, base: containers.Image) -> containers.Image:
    return containers.build(
        RECIPE / name,
        base,
        recipes_base.CHECKOUT,
        {'UPPER_CONSTRAINTS': 'file:///run/upper-constraints.txt'},
        {'/run/upper-constraints.txt': (containers.upper_constraints(), 'ro')},
    )


@functools.cache
def ironic() -> containers.Image:
    return _build_ours('Containerfile', metal3())


@functools.cache
def dhcp() -> containers.Image:
    return _build_ours('ha/Containerfile', containers.debian())


def authority() -> pathlib.Path:
    """The site's CA, with its key beside it. It is kept, since a loader has it."""

    def fill(folder: pathlib.Path) -> None:
        folder.mkdir()
        process.run(
            *(
                'openssl',
                'req',
                '-x509',
                '-newkey',
                'rsa:2048',
                '-nodes',
                '-days',
                3650,
            ),
            *('-subj', '/CN=lab-ca', '-addext', 'keyUsage=keyCertSign'),
            *('-keyout', folder / 'ca.key', '-out', folder / 'ca.crt'),
        )

    return containers.cached('authority', fill) / 'ca.crt'


@functools.cache
def ironic_tls() -> containers.Image:
    recipe = _HERE / 'Containerfile.ipxe'
    built = containers.build(recipe, containers.debian(), authority().parent)
    loaders = built.layers[0] / 'loaders'
    return containers.build(RECIPE / 'ha-tls/Containerfile', ironic(), loaders)


def pull(reference: str) -> containers.Image:
    return {
        'registry.example/ironic-netboot': ironic,
        'registry.example/ironic-netboot-dhcp': dhcp,
        'registry.example/ironic-netboot-tls': ironic_tls,
    }[reference.partition(':')[0]]()
