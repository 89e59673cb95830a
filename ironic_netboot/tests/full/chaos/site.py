"""Three hosts with Ironic's default time-outs, a load balancer, and the machines."""

import contextlib
import hashlib
import logging
import os
import pathlib
import random
import shutil
import struct

from ironic_netboot import holder
from ironic_netboot.conf import urls
from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import host
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.lab import servers
from ironic_netboot.tests.full.chaos import bmc
from ironic_netboot.tests.full.chaos import machine
from ironic_netboot.tests.functional import base

HOSTS = 3
_DISK_BYTES = 2**20
_SETTINGS = {
    'DEFAULT': {
        'enabled_hardware_types': 'chaos',
        'enabled_boot_interfaces': 'ipxe',
        'enabled_deploy_interfaces': 'direct',
        'default_deploy_interface': 'direct',
        'enabled_management_interfaces': 'chaos',
        'enabled_power_interfaces': 'chaos',
        # None undoes the lab's short cuts, so that Ironic's defaults apply.
        'force_raw_images': None,
        'hash_ring_reset_interval': None,
    },
    'agent': {'image_download_source': 'local'},
    'conductor': {'sync_power_state_interval': None},
}
_ENTRY_POINTS = f"""\
[ironic.hardware.types]
chaos = {__package__}.driver:Hardware
[ironic.hardware.interfaces.management]
chaos = {__package__}.driver:Management
[ironic.hardware.interfaces.power]
chaos = {__package__}.driver:Power
"""


def _install_driver(folder):
    """Return the environment in which Ironic finds our hardware type."""
    info = folder / 'driver' / 'chaos-0.dist-info'
    info.mkdir(parents=True)
    (info / 'METADATA').write_text('Name: chaos\nVersion: 0\n')
    (info / 'entry_points.txt').write_text(_ENTRY_POINTS)
    folders = [str(info.parent), os.environ.get('PYTHONPATH')]
    return {'PYTHONPATH': os.pathsep.join(filter(None, folders))}


def _disk_content():
    # Ironic refuses an image whose table has no partition.
    partition = struct.pack('<B3xB3xII', 0x80, 0x83, 1, _DISK_BYTES // 512 - 1)
    boot_sector = bytes(446) + partition.ljust(64, b'\0') + b'\x55\xaa'
    return boot_sector + random.Random('disk').randbytes(_DISK_BYTES - 512)


class Site(contextlib.ExitStack):
    def start(self, machines, seed):
        """Move this thread to a network namespace, and leave all nodes manageable."""
        self.enter_context(network.private_namespace())
        self.cluster = self.enter_context(cluster.Cluster(settings=_SETTINGS))
        self.callback(self._keep_logs)
        self._log_to(self.cluster.folder / 'machines.log')
        self._database = self.enter_context(self.cluster.database.connect())
        self.balancer = network.Endpoint('127.0.0.1')
        self._publish_images()
        self._start_hosts()
        self.machines = [
            machine.Machine(number, self.balancer.url, self.cluster.folder, seed)
            for number in range(machines)
        ]
        self._bmc = network.Endpoint('127.0.0.1')
        self.enter_context(bmc.serve(self._bmc, self.machines))
        base.in_parallel(self._enrol, self.machines, threads=3)

    def _log_to(self, path):
        handler = self.enter_context(contextlib.closing(logging.FileHandler(path)))
        handler.setFormatter(logging.Formatter('%(asctime)s %(message)s'))
        logger = logging.getLogger(__package__)
        logger.setLevel(logging.INFO)
        logger.addHandler(handler)
        self.callback(logger.removeHandler, handler)
        logging.getLogger('werkzeug').setLevel(logging.ERROR)

    def _keep_logs(self):
        if kept := os.environ.get('NETBOOT_KEEP_LOGS'):
            folder = self.cluster.folder
            target = pathlib.Path(kept, folder.name)
            target.mkdir(parents=True)
            for log in folder.rglob('*.log'):
                shutil.copy(log, target / '-'.join(log.relative_to(folder).parts))

    def _publish_images(self):
        folder, store = self.cluster.images, network.Endpoint('127.0.0.1')
        self.disk_content = _disk_content()
        (folder / 'kernel').write_bytes(machine.KERNEL)
        (folder / 'ramdisk').write_bytes(machine.RAMDISK)
        (folder / 'disk.raw').write_bytes(self.disk_content)
        process.run(
            process.require_program('qemu-img', 'qemu-utils'),
            *('convert', '-f', 'raw', '-O', 'qcow2', 'disk.raw', 'disk.qcow2'),
            cwd=folder,
        )
        self.enter_context(servers.file_server(folder, store))
        self._images = client.Images(f'{store.url}/kernel', f'{store.url}/ramdisk')
        digest = hashlib.sha256((folder / 'disk.qcow2').read_bytes())
        self.instance_info = {
            'image_source': f'{store.url}/disk.qcow2',
            'image_os_hash_algo': digest.name,
            'image_os_hash_value': digest.hexdigest(),
        }

    def _add_host(self):
        member = self.cluster.add_host()
        # On another port the conductor's name would differ from [DEFAULT]host, and
        # Ironic would never free the locks that it dies with.
        member.rpc = network.Endpoint(member.rpc.host, host.DEFAULT_RPC_PORT)
        member.api = network.Endpoint(member.rpc.host)
        member.configure(
            member.own_settings(),
            {
                'agent': {'certificates_path': member.folder / 'certificates'},
                'pxe': {'ipxe_config_api_root_url': self.balancer.url},
                'service_catalog': {'endpoint_override': self.balancer.url},
            },
        )
        member.ironic.env |= _install_driver(member.folder)
        # The files are tiny. This makes their downloads long enough to be hit.
        member.file_server = servers.nginx(
            'files',
            member.folder,
            f'listen {member.files}; root "{member.http_root}"; limit_rate 300k;',
        )
        return member

    def _start_hosts(self):
        backs = [self._add_host().api for _ in range(HOSTS)]
        self.cluster.start(*[host.COMBINED] * HOSTS)
        haproxy = self.enter_context(
            servers.haproxy(self.cluster.folder, self.balancer, backs, urls.HEALTH_PATH)
        )
        haproxy.wait_until(self.balancer.accepts, 'it listened')

    def _enrol(self, each):
        self.cluster.client().enrol(
            each.name,
            self._images,
            each.mac,
            driver='chaos',
            automated_clean=True,
            driver_info={'bmc_url': f'{self._bmc.url}/{each.name}'},
        )

    def locked_by(self, member):
        """Return the nodes whose lock the host holds, each with its state."""
        with self._database.cursor() as cursor:
            cursor.execute(
                'SELECT name, provision_state FROM nodes WHERE reservation = %s',
                [member.rpc.host],
            )
            return [f'{name} ({state})' for name, state in cursor]

    def held_by(self, member):
        """Return the waiting nodes whose boot files the host holds."""
        with self._database.cursor() as cursor:
            cursor.execute(
                "SELECT name FROM nodes WHERE provision_state LIKE '%%wait%%' "
                'AND JSON_VALUE(driver_internal_info, %s) = %s',
                [f'$.{holder.KEY}.conductor', member.name],
            )
            return {name for (name,) in cursor}
