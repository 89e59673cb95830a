"""Failures of a call to a conductor are told apart by their type."""

from unittest import mock

import ddt
from ironic.common.json_rpc import client as json_rpc
from keystoneauth1 import exceptions as keystone_exception

from ironic_netboot.compat import json_rpc_session
from ironic_netboot.compat import rpcapi
from ironic_netboot.tests.unit import base


@ddt.ddt
class FailuresTest(base.TestCase):
    @ddt.data(
        (keystone_exception.HttpError('no', http_status=401), rpcapi.ConductorDenied),
        (keystone_exception.HttpError('no', http_status=403), rpcapi.ConductorDenied),
        (keystone_exception.SSLError('no'), rpcapi.TlsFailed),
        # The words of another kind of failure must not mislead.
        (keystone_exception.ConnectFailure('SSL 401'), rpcapi.ConductorUnreachable),
        (
            keystone_exception.HttpError('no', http_status=502),
            rpcapi.ConductorUnreachable,
        ),
    )
    @ddt.unpack
    def test_kind(self, cause, expected):
        self.config(rpc_transport='json-rpc')
        self.enterContext(mock.patch.dict(json_rpc._SESSIONS))
        self.enterContext(
            mock.patch.object(json_rpc_session.Session, 'post', side_effect=cause)
        )
        api = rpcapi.BootConductorAPI()
        # The helper takes only this very class, not a subclass.
        self.assertRaises(
            expected, api.get_boot_config, self.context, 7, 'name', api.topic_of('a')
        )
