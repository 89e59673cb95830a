"""Lets every conductor verify the TLS certificate that an agent made for itself.

Ironic keeps it in a file on the conductor that got the heartbeat. Another conductor
has no such file until the next heartbeat, minutes later, or has one from an earlier
operation and so refuses the agent. A copy on the node mends both. It is no secret.
"""

import contextlib
import hashlib
import pathlib

from ironic import objects

from ironic_netboot.conf import CONF

__all__: list[str] = []

KEY = 'netboot_agent_certificate'
FORMAT = 1
_PATH_KEY = 'agent_verify_ca'


def _agent_of(node: objects.Node) -> str:
    """Tell one run of the agent from the next: each gets a new, long, random token."""
    token = node.driver_internal_info.get('agent_secret_token') or ''
    return hashlib.sha256(token.encode()).hexdigest()[:12]


def _copy(node: objects.Node) -> str | None:
    info = node.driver_internal_info
    copy = info.get(KEY) or {}
    is_current = (copy.get('format'), copy.get('agent')) == (FORMAT, _agent_of(node))
    return copy['pem'] if is_current and _PATH_KEY in info else None


def _on_disk(node: objects.Node) -> str | None:
    with contextlib.suppress(KeyError, OSError):
        return pathlib.Path(node.driver_internal_info[_PATH_KEY]).read_text()
    return None


def restore(node: objects.Node) -> None:
    """Write the node's copy to this conductor's disk, unless it is there."""
    if (pem := _copy(node)) and pem != _on_disk(node):
        path = pathlib.Path(CONF.agent.certificates_path, f'{node.uuid}.crt')
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(pem)
        node.set_driver_internal_info(_PATH_KEY, str(path))


def before_check(node: objects.Node, presented: str) -> None:
    """Ironic is about to hold a heartbeat's certificate against its file."""
    # The copy may be outdated too: a token that Ironic made beforehand, as for
    # virtual media, outlasts a power cycle.
    if _copy(node) == presented:
        restore(node)


def share(node: objects.Node, event: str) -> None:
    """On a change of state. The caller saves the node."""
    on_disk = _on_disk(node)
    if on_disk is None and _copy(node):
        restore(node)
    elif on_disk and event == 'resume':
        # A heartbeat has led to this event, and Ironic has checked the file against it.
        copy = {'format': FORMAT, 'agent': _agent_of(node), 'pem': on_disk}
        node.set_driver_internal_info(KEY, copy)
    elif KEY in node.driver_internal_info and not _copy(node):
        node.del_driver_internal_info(KEY)
