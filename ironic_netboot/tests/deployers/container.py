"""Debian hosts with a systemd of their own, in namespaces of their own."""

import contextlib
import hashlib
import os
import pathlib
import shutil
import subprocess
import uuid

import psutil

from ironic_netboot.common import exception
from ironic_netboot.lab import network
from ironic_netboot.lab import packages
from ironic_netboot.lab import process

INTERFACE = 'host0'
_CERTIFICATES = '/etc/ssl/certs/ca-certificates.crt'
# systemd wants a cgroup tree of version 2 to itself, whatever this machine has.
_APART = """
echo $$ >"$CGROUP/cgroup.procs"
exec unshare --cgroup --pid --fork --mount-proc sh -ec '
umount --recursive --lazy /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
exec "$@"' - "$@"
"""
_OVERLAY = """
mount -t overlay none -o "lowerdir=$IMAGE,upperdir=changes,workdir=work" root
exec "$@"
"""


def _new_cgroup():
    mounts = psutil.disk_partitions(all=True)
    tree = next(each.mountpoint for each in mounts if each.fstype == 'cgroup2')
    return pathlib.Path(tree, f'netboot-{uuid.uuid4().hex}')


def _end(cgroup):
    if cgroup.exists():
        (cgroup / 'cgroup.kill').write_text('1')
        events = cgroup / 'cgroup.events'
        process.wait_for(lambda: 'populated 0' in events.read_text(), 'its end')
        for folder, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(folder)


def image(name, debian_packages, script, folders=(), key=''):
    """Return the root folder of a Debian 13 in which ``script`` has run.

    The script sees each of ``folders`` in /mnt. It has this machine's network, to
    download, and no service starts. The result is kept until an argument changes.
    """
    digest = hashlib.sha256(repr((debian_packages, script, key)).encode()).hexdigest()
    root = packages.cache_folder() / f'{name}-{digest[:12]}'
    if root.exists():
        return root
    draft = root.with_suffix('.draft')
    shutil.rmtree(draft, ignore_errors=True)
    draft.parent.mkdir(parents=True, exist_ok=True)
    included = ','.join(['systemd-sysv', 'dbus', 'iproute2', *debian_packages])
    process.run(
        process.require_program('mmdebstrap', 'mmdebstrap'),
        *('--variant=apt', f'--include={included}', 'trixie', draft),
        '--dpkgopt=force-unsafe-io',
    )
    guard = draft / 'usr/sbin/policy-rc.d'
    guard.write_text('#!/bin/sh\nexit 101\n')
    guard.chmod(0o755)
    cgroup = _new_cgroup()
    cgroup.mkdir()
    try:
        process.run(
            *('sh', '-ec', _APART, '-', *_nspawn(draft)),
            *(f'--bind-ro={each}:/mnt/{each.name}' for each in folders),
            # A site's mirror of the package index may have its own authority.
            *(f'--bind-ro={_CERTIFICATES}:/mnt/ca', '--setenv=PIP_CERT=/mnt/ca'),
            *('--setenv=DEBIAN_FRONTEND=noninteractive', '--setenv=LC_ALL=C.UTF-8'),
            *('--pipe', 'sh', '-ec', f'exec 2>&1\n{script}'),
            env={'CGROUP': str(cgroup)},
        )
    finally:
        _end(cgroup)
    guard.unlink()
    (draft / 'etc/machine-id').write_text('')
    return draft.rename(root)


def _nspawn(root):
    program = process.require_program('systemd-nspawn', 'systemd-container')
    return [program, '--quiet', '--register=no', '--keep-unit', f'--directory={root}']


class Container(process.Process):
    """Killing it cuts its power. It starts again with the files that it had."""

    def __init__(self, name, folder, root, bridge, number, folders=()):
        self.address = str(bridge.subnet[number])
        self._network = (
            f'[Match]\nName={INTERFACE}\n[Network]\nLinkLocalAddressing=no\n'
            f'Address={self.address}/{bridge.subnet.prefixlen}\nKeepConfiguration=yes\n'
        )
        self._changes = folder / name / 'changes'
        for each in ('changes/etc/systemd/network', 'work', 'root'):
            (folder / name / each).mkdir(parents=True)
        (self._changes / 'etc/hostname').write_text(name)
        self._cgroup = _new_cgroup()
        command = [
            *('sh', '-ec', _APART, '-', 'sh', '-ec', _OVERLAY, '-'),
            *(*_nspawn('root'), '--boot', f'--machine={name}'),
            *(f'--network-bridge={bridge.name}', '--resolv-conf=off'),
            *(f'--bind-ro={each}:/mnt/{each.name}' for each in folders),
            *('--console=read-only', 'systemd.wants=systemd-networkd.service'),
        ]
        environment = {'CGROUP': str(self._cgroup), 'IMAGE': str(root)}
        super().__init__(name, command, folder / name, environment)

    def start(self):
        (self._changes / 'etc/systemd/network/10-host.network').write_text(
            self._network
        )
        self._cgroup.mkdir()
        super().start()
        try:
            self.wait_until(self._has_booted, 'it booted', 300)
        except BaseException:
            self.kill()
            raise

    def _has_booted(self):
        with contextlib.suppress(exception.LabError, psutil.Error):
            return self.address in self.run(
                'systemctl is-active basic.target && ip -brief address'
            )

    def freeze_all(self):
        (self._cgroup / 'cgroup.freeze').write_text('1')

    def kill(self):
        _end(self._cgroup)
        super().kill()
        # The kernel may take long to drop it by itself.
        with contextlib.suppress(exception.LabError):
            network.ip(f'link delete vb-{self.name}')

    @property
    def _init(self):
        for each in psutil.Process(self.pid).children(recursive=True):
            if each.name() == 'systemd':
                return each.pid
        raise exception.LabError(f'{self.name} does not run')

    def path(self, inside):
        return pathlib.Path(f'/proc/{self._init}/root', inside.lstrip('/'))

    def run(self, script):
        """Run a shell script as root, and return all that it printed."""
        done = subprocess.run(
            [
                *('nsenter', '--all', f'--target={self._init}', 'systemd-run'),
                *('--quiet', '--pipe', '--collect', '--uid=root'),
                *('--setenv=LC_ALL=C.UTF-8', 'bash', '-e'),
            ],
            input=f'{{\n{script}\n}} </dev/null',
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        if done.returncode:
            raise exception.LabError(f'{self.name} failed: {done.stdout[-6000:]}')
        return done.stdout
