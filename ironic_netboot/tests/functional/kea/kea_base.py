"""Tests on real Kea and its host database.

The tests of a class share one network namespace, which their thread stays in,
with its own loopback and a provisioning bridge.
"""

import pathlib
import sys
import tempfile
import unittest

from ironic_netboot.lab import kea
from ironic_netboot.lab import kea_database
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import network
from ironic_netboot.tests.functional import dhcp_client

RELEASES = {
    'Kea22': kea_releases.INSTALLED,
    'Kea26': kea_releases.V2_6,
    'Kea30': kea_releases.V3_0,
    **{f'Kea{each.version.replace(".", "")}': each for each in kea_releases.given()},
}
DATABASES = {'MariaDB': kea_database.MARIADB, 'PostgreSQL': kea_database.POSTGRESQL}

_EACH_RELEASE = {name: {'release': release} for name, release in RELEASES.items()}
_EACH_COMBINATION = {
    release_name + kind_name: {'release': release, 'database_kind': kind}
    for release_name, release in RELEASES.items()
    for kind_name, kind in DATABASES.items()
}


def _multiply(variants, in_make_test):
    """The others get a name that ends in ``_matrix``, for ``make test-matrix``."""

    def decorate(template):
        for suffix, attributes in variants.items():
            tier = '' if suffix in in_make_test else '_matrix'
            name = template.__name__ + suffix + tier
            attributes = {'__module__': template.__module__, **attributes}
            variant = type(name, (template,), attributes)
            setattr(sys.modules[template.__module__], name, variant)
        # Returning nothing hides the template from the test loader.

    return decorate


# Class decorators, to go above ddt's. TestX becomes TestXKea22MariaDB and so on.
on_each_release = _multiply(_EACH_RELEASE, ('Kea22', 'Kea30'))
on_each_combination = _multiply(_EACH_COMBINATION, ('Kea22PostgreSQL', 'Kea30MariaDB'))
# The same, but `make test` runs the two pairs that it otherwise leaves out.
on_each_combination_crossed = _multiply(
    _EACH_COMBINATION, ('Kea22MariaDB', 'Kea30PostgreSQL')
)
on_each_combination_in_matrix = _multiply(_EACH_COMBINATION, ())
# Kea 3.2 has no control agent.
on_each_release_with_an_agent = _multiply(
    {name: each for name, each in _EACH_RELEASE.items() if name < 'Kea31'},
    ('Kea22', 'Kea30'),
)


class KeaTestCase(unittest.TestCase):
    """Starts no server by itself. What its methods start ends with the class."""

    release = kea_releases.INSTALLED
    database_kind = kea_database.MARIADB
    ipv6 = False

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.folder = pathlib.Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.enterClassContext(network.private_namespace())
        cls.bridge = network.Bridge(cls.ipv6)

    @classmethod
    def bridge_for(cls, version):
        """Return the same link with an IP version's subnet, for dual-stack tests."""
        return kea.same_link(cls.bridge, version)

    @classmethod
    def start_database(cls):
        """Stop and start it again with ``database.server.stop()`` and ``start()``."""
        cls.database = cls.enterClassContext(
            kea_database.host_database(cls.folder, cls.database_kind, cls.release)
        )
        return cls.database

    @classmethod
    def state_dir(cls, name='server'):
        """Return the state directory for the configuration of ``start_kea``."""
        return kea.state_dir(cls.folder / name)

    @classmethod
    def start_kea(cls, configuration, name='server'):
        """One name serves for a DHCPv4 and a DHCPv6 server together."""
        server = kea.Server(cls.folder / name, configuration, cls.release)
        return cls.enterClassContext(server)

    @classmethod
    def start_agent(cls, *servers, **arguments):
        return cls.enterClassContext(kea.ControlAgent(*servers, **arguments))

    @classmethod
    def plug_in_client(cls, bridge=None, relay_address=None):
        bridge = bridge or cls.bridge
        ipv6 = bridge.subnet.version == 6
        client = (dhcp_client.Client6 if ipv6 else dhcp_client.Client4)(
            bridge, relay_address
        )
        cls.enterClassContext(client.host)
        return client
