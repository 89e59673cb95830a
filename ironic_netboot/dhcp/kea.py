"""Ironic's DHCP provider for Kea: ``[dhcp]dhcp_provider = kea``."""

from collections.abc import Callable
from collections.abc import Iterator
import contextlib
import dataclasses
import functools
import json
from typing import Any

from ironic import objects
from ironic.common import context as ironic_context
from ironic.common import dhcp_factory
from ironic.common import exception as ironic_exception
from ironic.dhcp import base
from oslo_log import log

from ironic_netboot import bulkhead
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.compat import inventory
from ironic_netboot.conf import CONF
from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import record
from ironic_netboot.dhcp import rows
from ironic_netboot.dhcp import settings
from ironic_netboot.dhcp import site
from ironic_netboot.dhcp import sync
from ironic_netboot.kea import control
from ironic_netboot.kea.control import leases
from ironic_netboot.kea.hostdb import connector
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import reservations

LOG = log.getLogger(__name__)


def current_policy() -> rows.Policy:
    ipxe, grub = (
        CONF.pxe.ipxe_use_boot_config_api,
        CONF.netboot.grub_use_boot_config_api,
    )
    servers = {each: site.servers(each) for each in (4, 6)} if ipxe or grub else None
    return rows.Policy(
        servers=servers if ipxe else None,
        grub_servers=servers if grub else None,
        inspection_filter=CONF.kea.inspection_filter,
        inspect_interfaces=tuple(CONF.pxe_filter.supported_inspect_interfaces),
        discovery=CONF.auto_discovery.enabled,
    )


@contextlib.contextmanager
def _failing_as(kind: type[Exception], job: str) -> Iterator[None]:
    try:
        yield
    except exception.NetbootError as error:
        raise kind(f'Cannot {job}: {error}') from None


def _load(node_id: int) -> inventory.Node:
    node = inventory.one_node(node_id)
    if node is None:
        raise exception.NetbootError('the node has been deleted')
    return node


def _save_for_port(port: Any, own: record.Record) -> None:
    info = {k: v for k, v in port.internal_info.items() if k != record.KEY}
    port.internal_info = info | ({record.KEY: own.to_json()} if own.options else {})
    port.save()


class KeaDHCPApi(base.BaseDHCP):
    """Keeps a reservation for each port in Kea's host database."""

    @functools.cached_property
    def _database(self) -> hosts.HostDatabase:
        return settings.host_database()

    @functools.cached_property
    def _client(self) -> control.Client:
        return settings.control_client()

    @functools.cached_property
    def synchronizer(self) -> sync.Synchronizer:
        return sync.Synchronizer(self._database, self._client)

    def _apply(self, wanted: rows.Rows) -> None:
        # Write even if nothing differs. The new revision keeps a periodic pass that is
        # under way from writing what it read earlier.
        self._database.apply(*sync.split(wanted))

    def update_dhcp_opts(
        self, task: Any, options: list[dict[str, Any]], vifs: object = None
    ) -> None:
        """Replace the options of each IP version that ``options`` has.

        They go to the node's PXE-enabled ports. ``vifs`` are Neutron's, and ignored.
        """
        node = task.node
        with _failing_as(
            ironic_exception.FailedToUpdateDHCPOptOnPort,
            f'update the DHCP options of node {node.uuid}',
        ):
            former = record.Record.from_json(node.driver_internal_info.get(record.KEY))
            is_idle = node.provision_state in rows.IDLE_STATES
            new = former.replaced(
                boot_options.read(options),
                node.boot_interface,
                node.provision_state if is_idle else None,
            ).to_json()
            planned = dataclasses.replace(_load(node.id), record=json.dumps(new))
            wanted = rows.for_node(planned, current_policy())
            node.set_driver_internal_info(record.KEY, new)
            node.save()
            self._apply(wanted)

    def update_port_dhcp_opts(
        self, port_id: str, dhcp_options: list[dict[str, Any]], context: Any = None
    ) -> None:
        """Change one port's own options, which win over its node's.

        ``port_id`` is the port's UUID or its VIF. A value of None removes an option.
        """
        with _failing_as(
            ironic_exception.FailedToUpdateDHCPOptOnPort,
            f'update the DHCP options of port {port_id}',
        ):
            changes = boot_options.read(dhcp_options)
            if not changes:
                return
            uuid = inventory.port_uuid(port_id)
            if uuid is None:
                raise exception.NetbootError('no port has this UUID or VIF')
            port = objects.Port.get(context or ironic_context.get_admin_context(), uuid)
            former = record.Record.from_json(port.internal_info.get(record.KEY))
            new = former.changed(changes)
            planned = inventory.Port(
                *(uuid, port.address, port.pxe_enabled, json.dumps(new.to_json())),
                *rows.client_ids([port]),
            )
            node = dataclasses.replace(_load(port.node_id), ports=[planned])
            policy = current_policy()
            # Check the options even if the port is silenced now.
            rows.for_node(node, dataclasses.replace(policy, inspection_filter=False))
            wanted = rows.for_node(node, policy)
            _save_for_port(port, new)
            self._apply(wanted)

    def clean_dhcp_opts(self, task: Any) -> None:
        node = task.node
        with _failing_as(
            ironic_exception.FailedToCleanDHCPOpts,
            f'clean up the DHCP options of node {node.uuid}',
        ):
            node.del_driver_internal_info(record.KEY)
            node.save()
            for port in task.ports:
                # The port may have got its own options since the task loaded it.
                port.refresh()
                if record.KEY in port.internal_info:
                    _save_for_port(port, record.Record())
            self._apply(rows.for_node(_load(node.id), current_policy()))

    def get_ip_addresses(self, task: Any) -> list[str]:
        """Return the addresses that the ports and port groups hold leases on."""
        ports = [each for each in (*task.ports, *task.portgroups) if each.address]
        with _failing_as(
            ironic_exception.FailedToGetIPAddressOnPort,
            f'get the addresses of ports {", ".join(each.uuid for each in ports)}',
        ):
            found = leases.of_macs(
                self._client,
                [each.address for each in ports],
                client_ids=rows.client_ids(task.ports),
            )
        return [str(lease.address) for lease in found]

    def supports_ipxe_tag(self) -> bool:
        return True

    def follow(self, node_id: int) -> None:
        """Write the rows that the node's new state calls for.

        If they cannot be made, a node in use still gets makeshift rows, so that the
        inspection filter does not go on silencing it.
        """
        node, policy = _load(node_id), current_policy()
        if policy.inspection_filter and rows.is_on_inspection(node, policy):
            self._database.set_answers_unknown(True)
        try:
            self._apply(rows.for_node(node, policy))
        except (rows.BadPort, reservations.InvalidReservation):
            if policy.inspection_filter and not rows.is_idle(node, policy):
                macs = [port.address for port in node.ports]
                seen = self._database.listing(macs)
                self._apply({m: rows.makeshift(node, m, seen.get(m)) for m in macs})
            raise


# Ironic changes a node's state on one of its ten RPC threads, which other nodes need.
_FOLLOWERS = bulkhead.Bulkhead("Kea's database", 3)


def is_chosen() -> bool:
    return CONF.dhcp.dhcp_provider == 'kea'


def _provider() -> KeaDHCPApi:
    return dhcp_factory.DHCPFactory().provider


def follow_state(task: Any, former_state: str) -> None:
    """Update Kea now, as the node may be powered on before the next periodic pass."""
    node = task.node
    if not is_chosen() or rows.phase(former_state) == rows.phase(node.provision_state):
        return
    if CONF.kea.inspection_filter or record.KEY in node.driver_internal_info:
        try:
            with _FOLLOWERS.slot():
                _provider().follow(node.id)
        except Exception as error:
            # Ironic has saved the node's new state. An error here would keep it from
            # doing the rest of the transition.
            LOG.warning(
                'The next pass has to update Kea for node %s: %s',
                node.uuid,
                redact.summary(error),
            )


def sync_all(owns: Callable[[inventory.Node], bool]) -> None:
    _provider().synchronizer.run(current_policy(), owns)


def check_set_up() -> None:
    """Refuse wrong settings. A server that is down may yet come back."""
    if not is_chosen():
        if CONF.kea.inspection_filter:
            raise exception.InvalidConfiguration(
                '[kea]inspection_filter needs [dhcp]dhcp_provider = kea'
            )
        return
    site.check()
    settings.control_client()
    settings.hosts_connection()
    with _failing_as(exception.InvalidConfiguration, 'use [kea]hosts_connection'):
        _check_database()
    on_api = CONF.pxe.ipxe_use_boot_config_api or CONF.netboot.grub_use_boot_config_api
    if on_api and not site.shares_loaders(site.KEA_GROUPS):
        LOG.warning(
            'Nodes get their loader from one conductor, and cannot boot while it is '
            'down: set [kea]tftp_server, tftp_server_v6 or loader_url'
        )


def _check_database() -> None:
    with contextlib.closing(settings.host_database()) as database:
        try:
            database.series()
        except (connector.Refused, connector.UnsupportedSchema):
            raise
        except connector.DatabaseError as error:
            LOG.warning('Starting without %s', str(error))
