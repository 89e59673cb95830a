"""What only a conductor can tell of its own host, for ``drain`` and ``check``."""

from urllib import parse

import psutil

from ironic_netboot.conf import CONF

__all__: list[str] = []


def addresses() -> list[str]:
    """Return the names and addresses that its options give for this host."""
    file_server = parse.urlsplit(CONF.deploy.http_url or '').hostname
    return sorted(filter(None, {CONF.host, CONF.my_ip, CONF.my_ipv6, file_server}))


def tftp_server() -> str:
    """Return it apart from the addresses, since it is often another host's."""
    return (CONF.pxe.tftp_server or '').strip('[]')


def downloads() -> int | None:
    """Count its file server's connections. None if that server is out of sight."""
    url = parse.urlsplit(CONF.deploy.http_url or '')
    port = url.port or (443 if url.scheme == 'https' else 80)
    sockets = [each for each in psutil.net_connections('tcp') if each.laddr]
    on_port = [each for each in sockets if each.laddr.port == port]
    if not any(each.status == psutil.CONN_LISTEN for each in on_port):
        return None
    # The conductor itself tests that server every second.
    own = {each.laddr for each in psutil.Process().net_connections('tcp')}
    # A server closes its end while the last bytes are still on their way.
    sending = (psutil.CONN_ESTABLISHED, psutil.CONN_FIN_WAIT1)
    return sum(each.status in sending and each.raddr not in own for each in on_port)
