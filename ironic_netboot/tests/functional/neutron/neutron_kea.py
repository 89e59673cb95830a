"""What the tests of the Kea driver share."""

import contextlib
import os
import pathlib
import socket

import psutil

import ironic_netboot
from ironic_netboot.kea import control
from ironic_netboot.kea.control import leases
from ironic_netboot.lab import kea_releases
from ironic_netboot.tests.functional.neutron import neutron_base

DRIVER = 'ironic_netboot.neutron.dhcp.Kea'
ROOT = pathlib.Path(ironic_netboot.__file__).parents[1]
FILTERS = ROOT / 'etc/neutron/rootwrap.d/ironic-netboot.filters'


def settings(release, **defaults):
    """The installed release is what the driver finds by itself."""
    unpacked = release is not kea_releases.INSTALLED
    folder = os.path.dirname(release.program('kea-dhcp4'))
    return {
        'DEFAULT': defaults,
        'agent': {'check_child_processes_interval': 1},
        'kea': {
            'program_dir': folder if unpacked else '',
            'hooks_dir': release.hooks_dir if unpacked else '',
        },
    }


def extra(version=4, /, **options):
    """``extra_dhcp_opts`` from names and values."""
    return [
        {'opt_name': name, 'opt_value': value, 'ip_version': version}
        for name, value in options.items()
    ]


def packed(*addresses):
    return b''.join(
        socket.inet_pton(socket.AF_INET6 if ':' in each else socket.AF_INET, each)
        for each in addresses
    )


def servers(agent, network):
    """Return a network's DHCP processes, by the file that each was started with."""
    found = {}
    for each in agent.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            for word in (e.removeprefix('--conf-file=') for e in each.cmdline()):
                if word.startswith(str(agent.dhcp_confs)) and network['id'] in word:
                    found[word.split(network['id'])[0] + os.path.basename(word)] = each
    return {
        os.path.relpath(name, agent.dhcp_confs): each for name, each in found.items()
    }


class KeaTestCase(neutron_base.NeutronTestCase):
    release = kea_releases.V3_0

    @classmethod
    def add_agent(cls, host, defaults=None, **options):
        chosen = settings(cls.release, **defaults or {})
        return cls.cloud.add_agent(host, DRIVER, chosen, **options)

    def kea_log(self, agent, network, version):
        folder = agent.dhcp_confs / network['id'] / 'kea'
        return (folder / f'kea-dhcp{version}.log').read_text()

    def kea_leases(self, agent, network):
        folder = agent.dhcp_confs / network['id'] / 'kea'
        client = control.Client([f'unix://{each}' for each in folder.glob('*.sock')])
        return {str(each.address): each for each in leases.every(client)}

    def assert_no_errors(self, agent, since=0):
        errors = [line for line in agent.log(since).splitlines() if ' ERROR ' in line]
        self.assertEqual([], errors)
