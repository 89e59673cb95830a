"""Builds the image that ironic-python-agent runs in, once.

The agent erases the disks that it sees, so nothing here runs it: only a VM does.

A real image is one large initramfs, which an emulated machine is slow to download
and unpack. Here the initramfs is small, and mounts the rest from a read-only disk.
"""

from collections.abc import Callable
import dataclasses
import fcntl
import hashlib
import os
import pathlib
import platform
import re
import shutil
import subprocess
import sys
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.lab import packages
from ironic_netboot.lab import process

AGENT = 'ironic-python-agent==13.0.0'
# Unpacked, not installed, so even what Debian calls essential has to be named.
_PACKAGES = (
    'linux-image-cloud-amd64,busybox-static,kmod,python3,dash,coreutils,util-linux,'
    'mount,udev,iproute2,procps,psmisc,file,lshw,dmidecode,qemu-utils,gdisk,parted,'
    'fdisk,dosfstools,e2fsprogs,bsdextrautils,base-passwd,libc-bin,efibootmgr'
)
_MODULES = (
    *('virtio_pci', 'virtio_blk', 'virtio_net', 'ext4', 'overlay'),
    # To enter the deployed system among UEFI's boot options.
    *('efivarfs', 'vfat', 'nls_cp437', 'nls_ascii'),
)
_SITE_PACKAGES = 'opt/agent'

_EARLY_INIT = """\
#!/busybox sh
for module in /modules/*; do /busybox insmod $module 2>/dev/null; done
/busybox mkdir -p /dev /lower /memory /new
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 -o ro /dev/vdb /lower
/busybox mount -t tmpfs memory /memory
/busybox mkdir /memory/upper /memory/work
/busybox mount -t overlay root /new \\
    -o lowerdir=/lower,upperdir=/memory/upper,workdir=/memory/work
exec /busybox switch_root /new /init
"""

_SCRIPTS = {
    'init': f"""\
#!/bin/busybox sh
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export PYTHONPATH=/{_SITE_PACKAGES}
mkdir -p /proc /sys /dev /run /tmp /var/log /etc/ipa-rescue-config
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
[ ! -d /sys/firmware/efi ] || mount -t efivarfs efivarfs /sys/firmware/efi/efivars
busybox dmesg | busybox grep -m 1 'Secure boot enabled'
ip link set lo up
ip link set eth0 up
busybox udhcpc -i eth0 -f -q -t 0 -T 1 -s /usr/local/bin/use-lease
while true; do
    ironic-python-agent
    echo "The agent exited with status $?. Starting it again."
    sleep 1
done
""",
    'usr/local/bin/use-lease': """\
#!/bin/sh
[ "$1" != bound ] || ip address add "$ip/$mask" dev "$interface"
""",
    'usr/local/bin/ironic-python-agent': """\
#!/usr/bin/python3
import gc

# Looking for garbage among the modules just imported is slow under emulation.
gc.set_threshold(200_000)

from ironic_python_agent.cmd import agent

agent.run()
""",
    # As systemd's does, it returns first. The agent so gets to answer Ironic.
    'usr/local/bin/poweroff': """\
#!/bin/sh
(sleep 1; busybox poweroff -f) >/dev/null 2>&1 &
""",
}


@dataclasses.dataclass(frozen=True)
class Ramdisk:
    folder: pathlib.Path

    @property
    def kernel(self) -> pathlib.Path:
        return self.folder / 'agent.kernel'

    @property
    def initramfs(self) -> pathlib.Path:
        return self.folder / 'agent.initramfs'

    @property
    def root_disk(self) -> pathlib.Path:
        """The machine's second disk."""
        return self.folder / 'agent.ext4'


def cached(say: Callable[[str], None] = print) -> Ramdisk:
    """Return the ramdisk, building it if need be.

    That downloads, so call it before entering a network namespace.
    """
    # Any change to this file makes a new ramdisk.
    recipe = hashlib.sha256(pathlib.Path(__file__).read_bytes()).hexdigest()[:12]
    folder = packages.cache_folder() / f'agent-{recipe}'
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / 'agent.lock').open('w') as lock:
        # Of labs that start together, one builds and the others wait.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            say(f"Building the agent's ramdisk, once, into {folder}.")
            with tempfile.TemporaryDirectory(dir=folder.parent) as name:
                _build(pathlib.Path(name), say).folder.rename(folder)
    return Ramdisk(folder)


def _build(scratch: pathlib.Path, say: Callable[[str], None]) -> Ramdisk:
    root, new = scratch / 'root', Ramdisk(scratch / 'ramdisk')
    new.folder.mkdir()
    steps: dict[str, Callable[[], None]] = {
        "Unpacking Debian's packages": lambda: _unpack_debian(root),
        f'Installing {AGENT}': lambda: _install_agent(root),
        'Compiling byte code': lambda: _compile(root),
        'Making the initramfs': lambda: _make_initramfs(root, new),
        'Making the root disk': lambda: _make_root_disk(root, new),
    }
    for done, (title, step) in enumerate(steps.items()):
        bar = ('####' * done).ljust(4 * len(steps), '.')
        say(f'  [{bar}] {done + 1}/{len(steps)} {title}')
        step()
    return new


def _debian_source(release: str) -> str:
    """The mirror that this machine's apt uses."""
    mirrors = process.run(
        *(process.require_program('apt-get', 'apt'), 'indextargets'),
        *('--format', '$(REPO_URI)', 'Origin: Debian', f'Codename: {release}'),
    ).split()
    if not mirrors:
        raise exception.LabError(
            "the agent's ramdisk is built on Debian, and apt knows no mirror of "
            f'Debian {release}: run apt-get update'
        )
    return f'deb {mirrors[0]} {release} main'


def _unpack_debian(root: pathlib.Path) -> None:
    release = platform.freedesktop_os_release().get('VERSION_CODENAME', 'stable')
    apt_settings = process.run('apt-config', 'dump', '--no-empty', 'Acquire')
    process.run(
        process.require_program('mmdebstrap', 'mmdebstrap'),
        *('--variant=extract', f'--include={_PACKAGES}', f'--aptopt={apt_settings}'),
        release,
        root,
        _debian_source(release),
        env=os.environ,
    )
    # They may hold a proxy's password.
    shutil.rmtree(root / 'etc/apt')
    for name in ('passwd', 'group'):
        shutil.copy(root / f'usr/share/base-passwd/{name}.master', root / 'etc' / name)
    # pyudev finds its library through this cache.
    _run_in(root, 'ldconfig')
    for name, text in _SCRIPTS.items():
        _write_script(root / name, text)


def _write_script(path: pathlib.Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def _run_in(root: pathlib.Path, *command: str) -> str:
    chroot = process.require_program('chroot', 'coreutils')
    path = '/usr/sbin:/usr/bin:/sbin:/bin'
    return process.run(chroot, root, *command, env={'PATH': path, 'PYTHONPATH': ''})


def _install_agent(root: pathlib.Path) -> None:
    version = _run_in(root, 'python3', '--version').split()[1]
    process.run(
        *(sys.executable, '-m', 'pip', 'install', '--no-compile', AGENT),
        *('--target', root / _SITE_PACKAGES),
        *('--python-version', version, '--only-binary', ':all:'),
        env=os.environ,
    )


def _compile(root: pathlib.Path) -> None:
    _run_in(
        root,
        *('python3', '-m', 'compileall', '-q', '-x', '/tests?/'),
        *('--invalidation-mode', 'unchecked-hash', f'/{_SITE_PACKAGES}'),
        *(f'/usr/lib/{each.name}' for each in root.glob('usr/lib/python3.*')),
    )


def _make_initramfs(root: pathlib.Path, new: Ramdisk) -> None:
    kernel = next(root.glob('boot/vmlinuz-*'))
    version = kernel.name.removeprefix('vmlinuz-')
    kernel.rename(new.kernel)
    _run_in(root, 'depmod', version)
    order = _run_in(root, 'modprobe', '-S', version, '--show-depends', '-a', *_MODULES)
    tree = root.with_name('initramfs')
    _write_script(tree / 'init', _EARLY_INIT)
    shutil.copy(next(root.glob('**/bin/busybox')), tree)
    (tree / 'modules').mkdir()
    for index, path in enumerate(dict.fromkeys(re.findall(r'insmod /(\S+)', order))):
        module = root / path
        shutil.copy(module, tree / 'modules' / f'{index:02}-{module.name}')
    names = '\n'.join(str(each.relative_to(tree)) for each in sorted(tree.rglob('*')))
    archive = subprocess.run(
        [tree / 'busybox', 'cpio', '-o', '-H', 'newc'],
        input=names.encode(),
        cwd=tree,
        capture_output=True,
        check=True,
    )
    new.initramfs.write_bytes(archive.stdout)


def _make_root_disk(root: pathlib.Path, new: Ramdisk) -> None:
    for unused in ('lib/modules', 'usr/share/doc', 'usr/share/locale', 'var/cache'):
        shutil.rmtree(root / unused, ignore_errors=True)
    process.run(
        process.require_program('mkfs.ext4', 'e2fsprogs'),
        *('-q', '-O', '^has_journal,^metadata_csum', '-d', root, new.root_disk, '600M'),
    )
