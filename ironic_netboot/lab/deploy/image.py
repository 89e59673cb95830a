"""The disk image that the lab deploys."""

import hashlib
import pathlib
import random
import struct

from ironic_netboot.lab import boards
from ironic_netboot.lab import efi_disk
from ironic_netboot.lab import process

MARKER = 'NETBOOT-DISK booted'
SIZE = efi_disk.SIZE
BOOT_SIGNATURE = b'\x55\xaa'

# 16-bit code, loaded at 0x7c00, that prints the text which follows it.
_BOOT_CODE = bytes.fromhex(
    'fa fc 31c0 8ed8'  # cli; cld; xor ax, ax; mov ds, ax
    'be 177c'  # mov si, text
    'ba f803'  # mov dx, the first serial port
    'ac 84c0 7403'  # next: lodsb; test al, al; jz halt
    'ee ebf8'  # out dx, al; jmp next
    'f4 ebfd'  # halt: hlt; jmp halt
)


def boot_sector(text: str) -> bytes:
    code = _BOOT_CODE + f'\r\n{text}\r\n'.encode()
    # Ironic refuses an image whose table has no partition.
    partition = struct.pack('<B3xB3xII', 0x80, 0x83, 2048, SIZE // 512 - 2048)
    return code.ljust(446, b'\0') + partition.ljust(64, b'\0') + BOOT_SIGNATURE


class Image:
    """A boot sector and then noise, so that any misplaced byte shows.

    For a ``board``, it is an EFI system partition with signed loaders.
    """

    def __init__(self, folder: pathlib.Path, board: boards.Board | None = None) -> None:
        self.path = folder / 'instance.qcow2'
        raw = self.path.with_suffix('.raw')
        if board:
            efi_disk.write(raw, board, MARKER)
        else:
            raw.write_bytes(
                boot_sector(MARKER) + random.Random(0).randbytes(SIZE - 512)
            )
        self.content = raw.read_bytes()
        qemu_img = process.require_program('qemu-img', 'qemu-utils')
        process.run(qemu_img, 'convert', '-f', 'raw', '-O', 'qcow2', raw, self.path)
        raw.unlink()
        self.sha256 = hashlib.sha256(self.path.read_bytes()).hexdigest()
