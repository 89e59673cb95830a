"""Fills a folder with the loaders and the root files, for TFTP or HTTP to serve."""

from collections.abc import Callable
from collections.abc import Iterator
from collections.abc import Sequence
import dataclasses
import functools
import os
import pathlib
import posixpath
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.dhcp import site
from ironic_netboot.drivers.modules import grub_root
from ironic_netboot.drivers.modules import root_script
from ironic_netboot.loaders import apt
from ironic_netboot.loaders import catalog
from ironic_netboot.loaders import target

_FOREIGN = 'something else wrote it: --replace overwrites it'
_NO_HTTP = f'this GRUB has no HTTP, so it cannot ask the API: {catalog.NO_HTTP_FIX}'


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What became of one file."""

    name: str
    what: str
    #: "written", "unchanged", "kept" or "missing".
    result: str
    remark: str | None = None
    #: If so, some machine will not boot until the operator acts on the remark.
    is_problem: bool = False


@dataclasses.dataclass(frozen=True)
class Request:
    folder: pathlib.Path
    #: Empty means all, of which the site may use only some.
    architectures: Sequence[catalog.Architecture] = ()
    suite: str | None = None
    #: Roots of unpacked packages. If there is none, apt fetches them.
    unpacked: Sequence[pathlib.Path] = ()
    #: Whether to overwrite files that something else wrote.
    replace: bool = False


def fill(request: Request) -> Iterator[Outcome]:
    architectures = request.architectures or catalog.ARCHITECTURES.values()
    wanted = {each: catalog.loaders(each) for each in architectures}
    everything = [loader for each in wanted.values() for loader in each]
    _check_names(everything)
    filler = _Filler(request)
    grubs = [each.name for each in everything if each.program is catalog.Program.GRUB]
    yield from filler.root_files(grubs)
    for architecture, loaders in wanted.items():
        with tempfile.TemporaryDirectory(prefix='netboot-loaders-') as scratch:
            roots, lack = request.unpacked, 'none of the folders of --from has it'
            if not roots:
                roots = [pathlib.Path(scratch)]
                lack = _fetch(architecture, request.suite, roots[0])
            for loader in loaders:
                source = next(filter(None, map(loader.find, roots)), None)
                yield filler.loader(architecture, loader, source, lack)


def _fetch(
    architecture: catalog.Architecture, suite: str | None, root: pathlib.Path
) -> str:
    """Return why a loader would be missing."""
    try:
        with apt.archive(architecture.debian, suite) as archive:
            archive.unpack(architecture.packages, root)
    except apt.AptError as error:
        return f'{error}; unpack its package yourself, and name the folder with --from'
    return "the distribution's package lacks it; Debian 13 has it: add --suite trixie"


def _check_names(loaders: list[catalog.Loader]) -> None:
    names = [posixpath.normpath(each.name.lstrip('/')) for each in loaders]
    for name in names:
        if any(part.startswith('.') for part in name.split('/')):
            raise exception.InvalidConfiguration(
                f'[pxe] names a loader {name}: no part of that may begin with a dot'
            )
        if names.count(name) > 1:
            raise exception.InvalidConfiguration(
                f'two loaders would be named {name}: give shim and each iPXE a name of '
                'its own in [pxe], and leave grubx64.efi and grubaa64.efi to GRUB'
            )


def _is_used(architecture: catalog.Architecture, loader: catalog.Loader) -> bool:
    if _why_unnamed(architecture, loader):
        return False
    return loader.program is catalog.Program.IPXE or (
        CONF.netboot.grub_use_boot_config_api
    )


def _why_unnamed(
    architecture: catalog.Architecture, loader: catalog.Loader
) -> str | None:
    firmware = architecture.firmware
    if loader.program is catalog.Program.IPXE:
        is_named = architecture is catalog.X86_64 or bool(site.ipxe_name(firmware))
        option = 'ipxe_bootfile_name_by_arch'
    else:
        is_named = bool(site.shim_name(firmware)) or site.gets_shim(firmware)
        option = 'pxe_bootfile_name_by_arch'
    if is_named:
        return None
    if loader.program is catalog.Program.GRUB:
        return 'DHCP does not name its shim'
    return f'DHCP names it once [pxe]{option} has {architecture.name}:{loader.name}'


class _Filler:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._target = target.Target(request.folder)

    def _write(self, name: str, content: bytes) -> str:
        return 'written' if self._target.write(name, content) else 'unchanged'

    def _must_keep(self, name: str, content: bytes) -> bool:
        return not self._request.replace and self._target.is_foreign(name, content)

    def loader(
        self,
        architecture: catalog.Architecture,
        loader: catalog.Loader,
        source: pathlib.Path | None,
        lack: str,
    ) -> Outcome:
        name, is_used = loader.name, _is_used(architecture, loader)
        outcome = functools.partial(
            Outcome, name, f'{loader.program} for {architecture.name}'
        )
        if source is None:
            return outcome(
                'missing', lack, is_used or bool(self._request.architectures)
            )

        def is_unfit(image: bytes) -> bool:
            return loader.program is catalog.Program.GRUB and not catalog.has_http(
                image
            )

        content, present = target.read(source), self._target.content(name)
        if is_unfit(content) and not is_unfit(present):
            return outcome('kept', "it has HTTP, and the package's has none")
        if self._must_keep(name, content):
            remark = (
                f'it has no HTTP, and {_FOREIGN}' if is_unfit(present) else _FOREIGN
            )
            return outcome('kept', remark, is_used and is_unfit(present))
        result = self._write(name, content)
        if is_unfit(content):
            return outcome(result, _NO_HTTP, is_used)
        return outcome(result, _why_unnamed(architecture, loader))

    def root_files(self, grubs: list[str]) -> Iterator[Outcome]:
        try:
            root_url = urls.api_root_url()
        except urls.NoRootURL:
            raise exception.InvalidConfiguration(
                "the root scripts need the API's address: give a --config-file that "
                'sets [pxe]ipxe_config_api_root_url'
            ) from None
        script = root_script.render(root_url, served_by_api=True)
        name = os.path.basename(CONF.pxe.ipxe_boot_script)
        yield self._root_file(name, 'root script', script, root_script.is_ours, True)
        what, is_used = 'root grub.cfg', CONF.netboot.grub_use_boot_config_api
        try:
            script = grub_root.render(root_url)
        except exception.InvalidConfiguration as error:
            yield Outcome(grub_root.PATH, what, 'missing', str(error), is_used)
            return
        # Red Hat's GRUB looks beside itself.
        beside = (posixpath.join(posixpath.dirname(each), 'grub.cfg') for each in grubs)
        for name in dict.fromkeys([grub_root.PATH, *beside]):
            yield self._root_file(name, what, script, grub_root.is_ours, is_used)

    def _root_file(
        self,
        name: str,
        what: str,
        script: str,
        is_ours: Callable[[bytes], bool],
        is_used: bool,
    ) -> Outcome:
        content = script.encode()
        # A conductor may have written it.
        if self._must_keep(name, content) and not is_ours(self._target.content(name)):
            return Outcome(name, what, 'kept', _FOREIGN, is_used)
        return Outcome(name, what, self._write(name, content))
