"""A disk that Secure Boot accepts: its own shim starts a GRUB that prints a text."""

import pathlib
import tempfile

from ironic_netboot.lab import boards
from ironic_netboot.lab import process

__all__: list[str] = []

SIZE = 16 * 2**20
_START = 2**20
_SECTORS = (SIZE - 2 * _START) // 512


def write(path: pathlib.Path, board: boards.Board, text: str) -> None:
    with path.open('wb') as disk:
        disk.truncate(SIZE)
    # The agent finds an EFI partition only in a GPT.
    partition = f'--new=1:{_START // 512}:+{_SECTORS}'
    sgdisk = process.require_program('sgdisk', 'gdisk')
    process.run(sgdisk, partition, '--typecode=1:ef00', path)
    efi, root = 'aa64' if board.is_arm else 'x64', board.loaders()
    shim = root / f'usr/lib/shim/shim{efi}.efi.signed'
    grub = next(root.glob(f'usr/lib/grub/*/grub{efi}.efi.signed'))
    with tempfile.TemporaryDirectory(dir=path.parent) as name:
        # As an installed system has them, and as firmware finds them by itself.
        files = {
            f'EFI/debian/shim{efi}.efi': shim.read_bytes(),
            f'EFI/debian/grub{efi}.efi': grub.read_bytes(),
            f'EFI/BOOT/BOOT{efi.upper()}.EFI': shim.read_bytes(),
            f'EFI/BOOT/grub{efi}.efi': grub.read_bytes(),
            'EFI/debian/grub.cfg': f'echo "{text}"\nsleep 3600\n'.encode(),
        }
        for place, content in files.items():
            file = pathlib.Path(name, place)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        image = ('-i', f'{path}@@{_START}')
        mformat = process.require_program('mformat', 'mtools')
        process.run(mformat, *image, '-T', _SECTORS, '::')
        copy = process.require_program('mcopy', 'mtools')
        process.run(copy, *image, '-s', *pathlib.Path(name).iterdir(), '::')
