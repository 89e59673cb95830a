"""Thousands of waiting nodes, copied from ones that Ironic really prepared.

Preparing each through Ironic's API would take most of an hour.
"""

import dataclasses
import hashlib
import json
import os
import shutil
import uuid

import pymysql

from ironic_netboot.lab import client
from ironic_netboot.lab import cluster
from ironic_netboot.lab import guest
from ironic_netboot.lab import host


@dataclasses.dataclass(frozen=True)
class Machine:
    uuid: str
    mac: str
    holder: host.Host


def _copy_row(
    cursor: pymysql.cursors.Cursor,
    table: str,
    row: dict[str, object],
    **changes: object,
) -> int:
    values = {name: value for name, value in (row | changes).items() if name != 'id'}
    columns = ', '.join(f'`{name}`' for name in values)
    places = ', '.join(['%s'] * len(values))
    cursor.execute(
        f'INSERT INTO {table} ({columns}) VALUES ({places})', list(values.values())
    )
    return cursor.lastrowid


class Fleet:
    def __init__(
        self, site: cluster.Cluster, conductors: list[host.Host], grub: bool = False
    ) -> None:
        self._grub = grub
        self.machines: list[Machine] = []
        self._site = site
        self._models = []
        api = site.client()
        for conductor in conductors:
            interface = 'pxe' if grub else 'ipxe'
            name = f'model-{interface}-{conductor.number}'
            images = guest.script_images(site.images, name)
            node = api.enrol_on(conductor.name, name, images, boot_interface=interface)
            api.begin(node, 'clean')
            self._models.append((node, conductor))

    def grow_to(self, size: int) -> None:
        with self._site.database.connect() as database:
            cursor = database.cursor(pymysql.cursors.DictCursor)
            rows = [self._rows(cursor, node) for node, _ in self._models]
            database.begin()
            while (number := len(self.machines)) < size:
                model, holder = self._models[number % len(self._models)]
                node_row, port_row = rows[number % len(self._models)]
                mac = f'02:0{self._grub:d}:' + number.to_bytes(4).hex(':')
                machine = Machine(str(uuid.uuid4()), mac, holder)
                script = self._copy_files(model, machine)
                info = json.loads(str(node_row['driver_internal_info']))
                info['netboot_holder']['script_digest'] = hashlib.sha256(
                    script
                ).hexdigest()[:6]
                node_id = _copy_row(
                    cursor,
                    'nodes',
                    node_row,
                    uuid=machine.uuid,
                    name=None,
                    driver_internal_info=json.dumps(info),
                )
                _copy_row(
                    cursor,
                    'ports',
                    port_row,
                    uuid=str(uuid.uuid4()),
                    address=mac,
                    node_id=node_id,
                )
                self.machines.append(machine)
            database.commit()

    def _rows(
        self, cursor: pymysql.cursors.DictCursor, node: client.Node
    ) -> list[dict[str, object]]:
        cursor.execute('SELECT * FROM nodes WHERE uuid = %s', [node.uuid])
        rows = list(cursor.fetchall())
        cursor.execute('SELECT * FROM ports WHERE address = %s', [node.mac])
        return rows + list(cursor.fetchall())

    def _copy_files(self, model: client.Node, machine: Machine) -> bytes:
        holder = machine.holder
        root = holder.tftp_root if self._grub else holder.http_root
        source, target = (root / each.uuid / 'config' for each in (model, machine))
        target.parent.mkdir()
        if self._grub:
            (holder.http_root / 'netboot-tftp' / machine.uuid).symlink_to(target.parent)
        for image in source.parent.glob('deploy_*'):
            os.link(image, target.with_name(image.name))
        target.write_text(source.read_text().replace(model.uuid, machine.uuid))
        # The holder record knows the script by its time.
        shutil.copystat(source, target)
        return target.read_bytes()
