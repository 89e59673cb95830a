import os
from unittest import mock

from ironic_netboot.lab import process
from ironic_netboot.listener import certificate
from ironic_netboot.tests.unit import base


class CertificateTest(base.TestCase):
    block_execute = False

    def test_it_loads_in_a_python_without_memfd_create(self):
        cert, key = str(self.folder / 'cert'), str(self.folder / 'key')
        process.run(
            *('openssl', 'req', '-x509', '-newkey', 'ed25519', '-nodes'),
            *('-subj', '/CN=lab', '-keyout', key, '-out', cert),
        )
        self.config(group='netboot', use_ssl=True, cert_file=cert, key_file=key)
        with mock.patch.dict(vars(os)):
            vars(os).pop('memfd_create', None)
            self.assertIsNotNone(certificate.Certificate().load())
