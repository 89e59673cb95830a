"""What a request for a node's script leaves in the node's trail."""

import dataclasses

from ironic_netboot import trail
from ironic_netboot.common.mac import MAC
from ironic_netboot.compat import nodes
from ironic_netboot.drivers.modules import formats
from ironic_netboot.serving.refusal import Refusal


@dataclasses.dataclass(frozen=True)
class Asker:
    """What the client adds to the trail. None of it changes the answer."""

    address: str
    after_failed_download: bool = False


def _is_the_script(node: nodes.Node, name: str) -> bool:
    return name == formats.of_node(node).file_name


def served(node: nodes.Node, mac: MAC, name: str, asker: Asker, conductor: str) -> None:
    if not _is_the_script(node, name):
        return
    text = f'Served {name} to {asker.address} ({mac}), from conductor {conductor}'
    if asker.after_failed_download:
        text += ', after the machine reported a failed download'
    kind = trail.Kind.SERVED_AGAIN if asker.after_failed_download else trail.Kind.SERVED
    trail.WRITER.note(node, kind, text)


def refused(node: nodes.Node, mac: MAC, name: str, asker: Asker, why: Refusal) -> None:
    if _is_the_script(node, name):
        text = f'Refused {name} to {asker.address} ({mac}), for {why.reason}: {why}'
        trail.WRITER.note(node, trail.Kind.REFUSED, text, why.reason)
