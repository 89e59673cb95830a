"""Every use of Neutron's private names.

Neutron's dnsmasq driver decides which routes, DNS servers and names a network has.
Asking it, and not repeating its rules, keeps both drivers alike in every release.
"""

from collections.abc import Mapping
import threading
from typing import Any

from neutron.agent.linux import dhcp

from ironic_netboot.common import exception

_NEEDED = (
    '_SUBNET_TAG_PREFIX',
    '_build_cmdline_callback',
    '_destroy_namespace_and_port',
    '_enable_dhcp',
    '_format_option',
    '_generate_opts_per_subnet',
    '_get_dns_assignment',
    '_get_process_manager',
    '_get_process_uuid',
    '_make_subnet_interface_ip_map',
    '_remove_config_files',
)

_monitor_lock = threading.Lock()


def check() -> None:
    if missing := [name for name in _NEEDED if not hasattr(dhcp.Dnsmasq, name)]:
        raise exception.NetbootError(
            'this release of Neutron is not supported: its dnsmasq driver has no '
            + ', '.join(missing)
        )


class StockDriver(dhcp.Dnsmasq):
    """What a driver needs of Neutron's own, under names that will not change."""

    _own_addresses: dict[str, str] | None = None

    @property
    def process_id(self) -> str:
        return self._get_process_uuid()

    @property
    def has_dhcp_subnets(self) -> bool:
        return self._enable_dhcp()

    def watch(self, name: str, monitored: object) -> None:
        """Have the agent's process monitor respawn it."""
        monitor = self.process_monitor
        monitor.register(self.process_id, name, monitored)
        # Neutron 27 starts the monitor's thread and then forks, which loses it.
        with _monitor_lock:
            thread = getattr(monitor, '_checking_thread', None)
            if thread and not thread.is_alive() and monitor._monitor_processes:
                monitor._checking_thread = monitor._spawn_checking_thread()

    def dnsmasq_process(self) -> Any:
        return self._get_process_manager()

    def dnsmasq_command(self, pid_file: str) -> list[str]:
        return self._build_cmdline_callback(pid_file)

    def own_addresses(self) -> dict[str, str]:
        """Return the addresses of the DHCP port's interface, by subnet id."""
        return self._make_subnet_interface_ip_map()

    def _make_subnet_interface_ip_map(self) -> dict[str, str]:
        if self._own_addresses is None:
            self._own_addresses = super()._make_subnet_interface_ip_map()
        return self._own_addresses

    def host_names(self, port: Mapping[str, Any], address: str) -> tuple[str, str]:
        return self._get_dns_assignment(address, port.get('dns_assignment'))

    def subnet_options(self) -> dict[str, dict[str, str]]:
        """Return names and values in dnsmasq's spelling, by subnet id."""
        found: dict[str, dict[str, str]] = {}
        for tag, name, value in self._generate_opts_per_subnet()[0]:
            subnet_id = tag.removeprefix(self._SUBNET_TAG_PREFIX % '')
            found.setdefault(subnet_id, {})[name] = value
        return found

    def _format_option(
        self, ip_version: int, tag: str, option: str | int, *args: str
    ) -> tuple[str, str, str]:
        return tag, str(option), ','.join(args)

    def remove_port(self, with_namespace: bool) -> None:
        if with_namespace:
            self._destroy_namespace_and_port()
        else:
            self.device_manager.destroy(self.network, self.interface_name, self.segment)
        self._remove_config_files()
