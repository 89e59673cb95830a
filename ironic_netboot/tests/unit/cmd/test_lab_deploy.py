"""Flags of ``ironic-netboot lab --deploy`` that are refused before anything starts."""

import contextlib
import io
import unittest
from unittest import mock

import ddt

from ironic_netboot.cmd import lab
from ironic_netboot.cmd import main
from ironic_netboot.lab.deploy import faults


@ddt.ddt
class FlagsTest(unittest.TestCase):
    @ddt.data(
        ('--deploy --dark', '--dark needs --kill-at'),
        ('--kill-at lock', '--kill-at needs --deploy'),
        ('--deploy --kill-at lock', '--kill-at needs --conductors 2 or more'),
        ('--deploy --kill-holder', '--kill-holder does not go with --deploy'),
        ('--deploy', '--deploy needs root'),
    )
    @ddt.unpack
    def test_refused(self, flags, message):
        self.enterContext(mock.patch('signal.signal'))
        self.enterContext(mock.patch('os.geteuid', return_value=1000))
        errors = self.enterContext(contextlib.redirect_stderr(io.StringIO()))
        self.assertEqual(1, main.main(['lab', *flags.split()]))
        self.assertIn(message, errors.getvalue())

    def test_the_command_offers_every_moment(self):
        self.assertEqual(tuple(faults.Moment), lab._MOMENTS)
