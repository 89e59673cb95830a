import unittest

from ironic_netboot.common import redact


class SummaryTest(unittest.TestCase):
    def test_secrets_in_urls_and_tracebacks_are_left_out(self):
        error = OSError('no http://me:pw@host/k?temp_url_sig=abc&x=1 here\nTraceback')
        self.assertEqual('no http://***@host/k?*** here', redact.summary(error))
