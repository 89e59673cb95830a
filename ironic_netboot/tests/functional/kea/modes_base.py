"""One small site, as each of the four writers of Kea's configuration gives it."""

import contextlib
import itertools
import uuid

from ironic_netboot.dhcp import boot_options
from ironic_netboot.dhcp import translation
from ironic_netboot.kea import duid
from ironic_netboot.kea.hostdb import hosts
from ironic_netboot.kea.hostdb import reservations
from ironic_netboot.lab import kea
from ironic_netboot.neutron import config as neutron_config
from ironic_netboot.neutron import option_text
from ironic_netboot.neutron import plan
from ironic_netboot.neutron import programs
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import wire
from ironic_netboot.tests.functional.kea import kea_base

MODES = ('static', 'converted', 'provider', 'neutron')
MAC = '52:54:00:aa:00:01'
INFINIBAND_ID, INFINIBAND_MAC = wire.infiniband_id(1)
LOADER, TFTP = 'undionly.kpxe', '192.0.2.5'
SCRIPT = 'http://vip/v1/boot/boot.ipxe'
# As Ironic gives them to a DHCP provider, and to Neutron.
BOOT = {'tag:!ipxe,67': LOADER, 'tag:ipxe,67': SCRIPT, '66': TFTP, '255': TFTP}

_NUMBERS = itertools.count()


class ModesTestCase(kea_base.KeaTestCase):
    """Both ports are known. The InfiniBand one has the subnet's address 22."""

    database = None

    @classmethod
    def command(cls, name, *flags, **kea_options):
        """Run ``kea config``, with its test on this class's Kea."""
        return kea_command.run(
            *('config', '--state-dir', cls.state_dir(name), *flags),
            *('--program-dir', cls.release.program_dir),
            **kea_options,
        )

    @classmethod
    def network_flags(cls, bridge):
        return (
            '--interface',
            bridge.name,
            '--subnet',
            bridge.subnet,
            '--pool',
            bridge.pool,
        )

    def server(self, mode, bridge=None, options=None):
        """Return it, not started. ``options`` are further ones, by their numbers."""
        name = f'{mode}{next(_NUMBERS)}'
        make = getattr(self, f'_{mode}')
        built = make(name, bridge or self.bridge, options or {})
        return kea.Server(self.folder / name, built, self.release)

    def _write(self, name, *lines):
        path = self.folder / f'{name}.conf'
        path.write_text('\n'.join([*lines, '']))
        return path

    def _fixed(self, bridge):
        address = bridge.subnet[22]
        return f'id:{INFINIBAND_ID.hex(":")},' + (
            f'{address}' if address.version == 4 else f'[{address}]'
        )

    def _static(self, name, bridge, options):
        known = self._write(name, self._fixed(bridge))
        return self.command(name, *self.network_flags(bridge), '--hosts', known).json()

    def _converted(self, name, bridge, options):
        path = self._write(
            name,
            f'interface={bridge.name}',
            f'dhcp-range={bridge.pool.replace("-", ",")}',
            f'dhcp-host={self._fixed(bridge)}',
            # As people write it, who have cards with a small iPXE.
            'dhcp-match=set:http,175,19',
            'dhcp-match=set:bzimage,175,24',
            f'dhcp-boot={LOADER},{TFTP},{TFTP}',
            f'dhcp-boot=tag:http,tag:bzimage,{SCRIPT}',
            *(f'dhcp-option={code},{text}' for code, text in options.items()),
        )
        return self.command(name, '--from-dnsmasq', path).json()

    def _provider(self, name, bridge, options):
        if not self.database:
            self.start_database()
        asked = [{'opt_name': n, 'opt_value': v} for n, v in (BOOT | options).items()]
        boot = translation.translate(boot_options.read(asked), {}, None)[4]
        note = {reservations.CLIENT_ID: INFINIBAND_ID.hex(':')}
        with contextlib.closing(hosts.HostDatabase(self.database.url, 30)) as rows:
            rows.apply(
                [
                    reservations.Reservation(MAC, v4=boot),
                    reservations.Reservation(INFINIBAND_MAC, v4=boot, note=note),
                ]
            )
        return self.command(
            *(name, *self.network_flags(bridge), '--hooks-dir', self.release.hooks_dir),
            # So that nothing of the static classes passes for a row's.
            *('--tftp-server', bridge.subnet[9], '--root-script-url', 'http://static/'),
            hosts_connection=self.database.url,
        ).json()

    def _neutron(self, name, bridge, options):
        version = bridge.subnet.version
        texts = BOOT | options if version == 4 else {}
        own = tuple(option_text.parse(4, str(n), text) for n, text in texts.items())
        subnet = plan.Subnet(
            str(uuid.uuid4()), bridge.subnet, bridge.subnet[1], False, ()
        )
        ports = (
            plan.Host('a', MAC, None, subnet, (str(bridge.subnet[21]),), '', own),
            plan.Host(
                'b',
                INFINIBAND_MAC,
                INFINIBAND_ID,
                subnet,
                (str(bridge.subnet[22]),),
                '',
                own,
            ),
        )
        wanted = plan.Plan(version, bridge.name, 600, 300, 500, (subnet,), ports)
        installed = programs.Programs.find(
            self.release.program_dir, self.release.hooks_dir
        )
        server_id = duid.server_id(duid.of_mac(bytes(6)))
        built = neutron_config.build(wanted, self.state_dir(name), installed, server_id)
        # Its log is wanted where a failed start is reported.
        del built['loggers']
        return {f'Dhcp{version}': built}
