"""What an operator asks of ``kea config``, and which of those wishes go together."""

import dataclasses
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.kea import addresses
from ironic_netboot.kea.config import ha
from ironic_netboot.kea.config import http_sockets
from ironic_netboot.kea.config import site_options

__all__: list[str] = []


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the flag of that name. None or empty means "not given".

    ``dhcp.server_config`` adds what Ironic's options say, and builds the result.
    """

    interface: str
    subnet: addresses.Subnet
    relayed_subnets: tuple[addresses.Subnet, ...] = ()
    dns_servers: tuple[addresses.Address, ...] = ()
    listen_address: addresses.Address | None = None
    site: site_options.SiteOptions = site_options.NONE
    hosts: tuple[pathlib.Path, ...] = ()
    keep_dnsmasq: pathlib.Path | None = None
    no_router: bool = False
    strict: bool = False
    state_dir: pathlib.Path | None = None
    hooks_dir: pathlib.Path | None = None

    tftp_server: str | None = None
    loader_url: str | None = None
    root_script_url: str | None = None

    ha_mode: str | None = None
    ha_peers: tuple[ha.Peer, ...] = ()
    ha_name: str | None = None
    ha_failover_after: int | None = None

    http_socket: http_sockets.Listener | None = None
    http_login_file: pathlib.Path | None = None
    tls_ca: pathlib.Path | None = None
    tls_cert: pathlib.Path | None = None
    tls_key: pathlib.Path | None = None

    duid_reservations: bool = False
    fixed_addresses: str | None = None

    def __post_init__(self) -> None:
        # Each refuses flags that do not go together.
        self.pair()
        self.tls()
        if self.http_login_file and not self.http_socket:
            raise exception.InvalidConfiguration(
                '--http-login-file needs --http-socket'
            )
        if self.no_router and self.subnet.routers:
            raise exception.InvalidConfiguration(
                '--no-router does not go with --router'
            )
        if self.keep_dnsmasq and (
            self.version == 6 or self.ha_mode == ha.LOAD_BALANCING
        ):
            raise exception.InvalidConfiguration(
                '--keep-dnsmasq is for IPv4, on one server or a hot-standby pair'
            )

    @property
    def version(self) -> int:
        return self.subnet.network.version

    def tls(self) -> http_sockets.Tls | None:
        listeners = [self.http_socket, *(peer.listener for peer in self.ha_peers)]
        if any(each and each.secure for each in listeners):
            if not (self.tls_ca and self.tls_cert and self.tls_key):
                raise exception.InvalidConfiguration(
                    'an https URL needs --tls-ca, --tls-cert and --tls-key'
                )
            return http_sockets.Tls(self.tls_ca, self.tls_cert, self.tls_key)
        if self.tls_ca or self.tls_cert or self.tls_key:
            raise exception.InvalidConfiguration(
                'the --tls flags need an https URL in --ha-peer or --http-socket'
            )
        return None

    def pair(self) -> ha.Pair | None:
        delay = self.ha_failover_after
        if not (self.ha_mode or self.ha_peers or self.ha_name) and delay is None:
            return None
        if not (self.ha_mode and self.ha_peers and self.ha_name):
            raise exception.InvalidConfiguration(
                'a pair needs --ha-mode, --ha-name, and --ha-peer for each server'
            )
        pair = ha.Pair(
            self.ha_mode,
            self.ha_peers,
            self.ha_name,
            ha.DEFAULT_FAILOVER_AFTER if delay is None else delay,
            self.tls(),
        )
        own = next(peer.listener for peer in pair.peers if peer.name == pair.this)
        if self.http_socket and self.http_socket.collides_with(own):
            raise exception.InvalidConfiguration(
                f'--http-socket needs another port: {pair.this} listens for its '
                f'partner at {own}'
            )
        return pair
