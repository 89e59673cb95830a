"""What the lab's machines boot: something that says which node it is."""

import os
import pathlib
import re
import shutil
import subprocess
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.lab import client
from ironic_netboot.lab import packages
from ironic_netboot.lab import process

_MARKER = re.compile(r'NETBOOT-GUEST ([^\r\n]*) END')
#: The kernel's own words, which a report has if the firmware enforces it.
SECURE_BOOT = 'Secure boot enabled'
_KERNEL_PACKAGE = 'linux-image-cloud-amd64'

_INIT = """\
#!/busybox sh
/busybox mount -t proc proc /proc
extra=$(/busybox cat /extra 2>/dev/null)
secure=$(/busybox dmesg | /busybox grep -o -m 1 ' Secure boot enabled')
echo "NETBOOT-GUEST $(/busybox cat /proc/cmdline)$secure $extra END"
/busybox poweroff -f
"""


def report(console: str) -> str | None:
    """Return what the guest printed on the console, once it has."""
    found = _MARKER.search(console)
    return found[1] if found else None


def node_name(text: str) -> str | None:
    """Return the node that a script or a guest's report belongs to."""
    found = re.search(r'netboot\.node=(\S+)', text)
    return found[1] if found else None


def announcing_script(name: str) -> str:
    return f'#!ipxe\necho NETBOOT-GUEST netboot.node={name} END\nsleep 600\n'


def script_images(folder: pathlib.Path, name: str) -> client.Images:
    """An iPXE script in place of a kernel, for labs that download nothing."""
    kernel, ramdisk = folder / f'{name}.kernel', folder / f'{name}.ramdisk'
    kernel.write_text(announcing_script(name))
    ramdisk.write_text('not used\n')
    return client.Images(kernel.as_uri(), ramdisk.as_uri())


def linux_images(
    folder: pathlib.Path, kernel: pathlib.Path, busybox: pathlib.Path | None = None
) -> client.Images:
    """Linux, with an initramfs that prints the kernel's command line.

    A kernel of another architecture needs a ``busybox`` of that one.
    """
    own_busybox = process.require_program('busybox', 'busybox-static')
    kernel_copy, ramdisk = folder / 'linux', folder / 'initramfs'
    try:
        shutil.copyfile(kernel, kernel_copy)
    except OSError as error:
        raise exception.LabError(f'cannot read the kernel: {error}') from None
    with tempfile.TemporaryDirectory(dir=folder) as name:
        root = pathlib.Path(name)
        shutil.copy(busybox or own_busybox, root)
        (root / 'proc').mkdir()
        (root / 'init').write_text(_INIT)
        (root / 'init').chmod(0o755)
        archive = subprocess.run(
            [own_busybox, 'cpio', '-o', '-H', 'newc'],
            input=b'busybox\nproc\ninit\n',
            cwd=root,
            capture_output=True,
            check=True,
        )
    ramdisk.write_bytes(archive.stdout)
    return client.Images(kernel_copy.as_uri(), ramdisk.as_uri())


def debian_kernel() -> pathlib.Path:
    """Unpack Debian's cloud kernel into the user's cache.

    Installing the package would change what this machine itself boots. Call this
    before entering a network namespace.
    """
    cached = packages.cache_folder() / 'vmlinuz'
    if cached.exists():
        return cached
    listing = ''
    if process.find_program('apt-cache'):
        listing = process.run('apt-cache', 'depends', _KERNEL_PACKAGE)
    package = re.search(r'Depends: (linux-image-\S+)', listing)
    if not package:
        raise exception.LabError(
            f'apt does not know {_KERNEL_PACKAGE}: name an x86-64 kernel with --kernel'
        )
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as name:
        folder = pathlib.Path(name)
        process.run('apt-get', 'download', package[1], cwd=folder, env=os.environ)
        process.run('dpkg-deb', '--extract', next(folder.glob('*.deb')), folder)
        next(folder.glob('boot/vmlinuz-*')).replace(cached)
    return cached
