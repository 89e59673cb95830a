"""The image record: which conductor serves a node's instance image to its agent.

Ironic overwrites the source's checksum and format once it has converted an image. The
record keeps them, so that another conductor can fetch and verify the image again. It
is in ``driver_internal_info`` for the length of a deployment, and holds nothing that
``instance_info`` does not.
"""

from __future__ import annotations

import dataclasses
import hashlib
import json
from typing import Any

from ironic import objects

from ironic_netboot import holder

__all__: list[str] = []

KEY = 'netboot_image'
FORMAT = 1
_WRITE_IMAGE = ('deploy', 'write_image')
#: The fields of ``instance_info`` that describe the image's bytes.
CONTENT_FIELDS = (
    'image_checksum',
    'image_os_hash_algo',
    'image_os_hash_value',
    'image_disk_format',
)


@dataclasses.dataclass(frozen=True)
class Record:
    conductor: str
    #: A digest of the ``instance_info`` that it was made for.
    made_for: str
    #: CONTENT_FIELDS, as they were before the conversion.
    source: dict[str, Any]
    #: Of the file that is served, in bytes.
    size: int
    #: How often the agent's download, or a takeover of the image, has failed.
    failures: int = 0


def digest(instance_info: dict[str, Any]) -> str:
    names = ('image_source', 'image_url', *CONTENT_FIELDS)
    text = json.dumps([instance_info.get(name) for name in names])
    # Too short to confirm a guess at a password in a URL.
    return hashlib.sha256(text.encode()).hexdigest()[:6]


def current(node: objects.Node) -> Record | None:
    value = node.driver_internal_info.get(KEY)
    if not isinstance(value, dict) or value.get('format') != FORMAT:
        return None
    names = {field.name for field in dataclasses.fields(Record)}
    record = Record(**{name: value[name] for name in names & value.keys()})
    return record if record.made_for == digest(node.instance_info) else None


def put(node: objects.Node, record: Record) -> None:
    node.set_driver_internal_info(KEY, {'format': FORMAT} | dataclasses.asdict(record))


def drop(node: objects.Node) -> None:
    if KEY in node.driver_internal_info:
        node.del_driver_internal_info(KEY)


def server_of(node: holder.Node) -> str | None:
    """Return the conductor on record, without the check that needs the whole node."""
    return ((node.driver_internal_info or {}).get(KEY) or {}).get('conductor')


def steps_until_write(node: holder.Node) -> int:
    """Return 0 if the image is being written, and less once it is."""
    info = node.driver_internal_info or {}
    names = [
        (each['interface'], each['step']) for each in info.get('deploy_steps') or ()
    ]
    if _WRITE_IMAGE not in names:
        return -1
    return names.index(_WRITE_IMAGE) - (info.get('deploy_step_index') or 0)
