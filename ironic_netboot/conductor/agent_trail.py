"""What the agent's progress leaves in the node's trail."""

from ironic import objects
from ironic.common import states

from ironic_netboot import trail
from ironic_netboot.conductor import image_record
from ironic_netboot.conf import CONF

__all__: list[str] = []


def note_call(node: objects.Node, call: str) -> None:
    text = f'The agent made its first call, {call}, to conductor {CONF.host}'
    trail.WRITER.note(node, trail.Kind.AGENT, text)


def note_event(node: objects.Node, event: str) -> None:
    """Call it before the event changes the node's state."""
    if event == 'resume' and node.provision_state == states.INSPECTWAIT:
        note_call(node, 'with its inspection data')
    elif event == 'wait' and image_record.steps_until_write(node) == 0:
        trail.WRITER.note(node, trail.Kind.IMAGE, 'The agent began to write the image')
