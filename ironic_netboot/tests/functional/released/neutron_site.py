"""One Neutron network, whose state folder can be saved and put back."""

import json
import uuid

from ironic_netboot.tests import released
from ironic_netboot.tests.functional.neutron import neutron_kea

MAC = 'fa:16:3e:00:00:01'
ADDRESSES = ('10.0.0.11', '2001:db8::11')


class Site(neutron_kea.KeaTestCase):
    written_by = None

    def setUp(self):
        # Leases without an end, or the saved ones would expire.
        self.agent = self.add_agent('node', {'dhcp_lease_duration': -1})
        self.network = self.cloud.create_network()
        self.subnets = [
            self.cloud.create_subnet(self.network, cidr)
            for cidr in ('10.0.0.0/24', '2001:db8::/64')
        ]
        self.port = self.cloud.create_port(
            self.network,
            mac_address=MAC,
            fixed_ips=[{'ip_address': each} for each in ADDRESSES],
            extra_dhcp_opts=neutron_kea.extra(**{'67': 'own.efi'}),
        )
        self.state = self.agent.dhcp_confs / self.network['id']

    @property
    def _path(self):
        return released.HERE / self.written_by / 'neutron.json'

    def _values(self):
        # Neutron picks a subnet's UUID. The number made of it is part of the format.
        v4, v6 = (uuid.UUID(each['id']).int % (2**31 - 1) + 1 for each in self.subnets)
        return {
            'SUBNET4': v4,
            'SUBNET6': v6,
            'FOLDER': self.state,
            'INTERFACE': (self.state / 'interface').read_text(),
            'PORT': self.port['id'],
            'HOOKS_DIR': self.release.hooks_dir,
            'KEA_DIR': self.agent.settings['kea']['program_dir'],
        }

    def record(self):
        host = self.plug_in(self.port)
        host.v4.lease()
        server = host.v6.lease().server
        self.agent.kill_host()
        files = {
            str(path.relative_to(self.state)): path.read_text()
            for path in sorted(self.state.rglob('*'))
            if path.is_file() and path.suffix != '.log'
        }
        text = json.dumps({'server_duid': server.hex(), 'files': files}, indent=1)
        self._path.write_text(released.with_placeholders(f'{text}\n', self._values()))

    def restore(self):
        """Switch the host off, put the folder back, and return what was stored."""
        stored = json.loads(
            released.with_values(self._path.read_text(), self._values())
        )
        self.agent.kill_host()
        for path in self.state.rglob('*'):
            if not path.is_dir():
                path.unlink()
        for name, text in stored['files'].items():
            (self.state / name).write_text(text)
        return stored
