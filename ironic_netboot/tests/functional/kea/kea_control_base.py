"""Real servers that ``kea config`` has set up for control."""

from ironic_netboot.lab import process
from ironic_netboot.tests import kea_command
from ironic_netboot.tests.functional import dhcp_client
from ironic_netboot.tests.functional.kea import kea_base


class ControlTestCase(kea_base.KeaTestCase):
    @classmethod
    def configuration(cls, version, *flags, name='server', **kea_options):
        bridge = cls.bridge_for(version)
        interface = () if '--interface' in flags else ('--interface', bridge.name)
        return kea_command.run(
            *('config', *interface, '--subnet', bridge.subnet, '--pool', bridge.pool),
            *('--state-dir', cls.state_dir(name), '--hooks-dir', cls.release.hooks_dir),
            *('--program-dir', cls.release.program_dir, *flags),
            **kea_options,
        ).json()

    @classmethod
    def tls_files(cls):
        """Return one certificate, which is its own authority, and its key."""
        certificate, key = cls.folder / 'cert.pem', cls.folder / 'key.pem'
        if not certificate.exists():
            process.run(
                *('openssl', 'req', '-x509', '-nodes', '-newkey', 'ec', '-days', 1),
                *('-pkeyopt', 'ec_paramgen_curve:P-256', '-subj', '/CN=kea'),
                *('-addext', 'subjectAltName=IP:127.0.0.1'),
                *('-out', certificate, '-keyout', key),
            )
        return str(certificate), str(key)

    @classmethod
    def tls_flags(cls):
        certificate, key = cls.tls_files()
        return '--tls-ca', certificate, '--tls-cert', certificate, '--tls-key', key


def lease(host, mac, **arguments):
    """Return the address that a client of either IP version is given."""
    answer = host.lease(mac=mac, **arguments)
    if isinstance(answer, dhcp_client.Lease4):
        return str(answer.address)
    return answer['DHCP6OptIAAddress'].addr


def addresses(found):
    return sorted(str(each.address) for each in found)
