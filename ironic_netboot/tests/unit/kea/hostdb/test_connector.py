"""The connector turns the words of each database into a type of error."""

import unittest
from unittest import mock

import ddt
import sqlalchemy as sa

from ironic_netboot.kea.hostdb import connector

FATAL = 'connection failed: connection to server at "db", port 5432 failed: FATAL:  '


@ddt.ddt
class ErrorTypeTest(unittest.TestCase):
    @ddt.data(
        ((1045, "Access denied for user 'kea'@'host'"), connector.Refused),
        ((1049, "Unknown database 'hosts'"), connector.Refused),
        ((f'{FATAL}password authentication failed for user "kea"',), connector.Refused),
        ((f'{FATAL}database "hosts" does not exist',), connector.Refused),
        ((2003, "Can't connect to MySQL server on 'db'"), connector.DatabaseError),
        ((f'{FATAL}the database system is starting up',), connector.DatabaseError),
    )
    @ddt.unpack
    def test_only_a_fault_that_waiting_cannot_mend_is_a_refusal(self, words, kind):
        database = connector.Connector('mysql://kea:secret@127.0.0.1/hosts', 1)
        self.addCleanup(database.close)
        fault = sa.exc.OperationalError(None, None, Exception(*words))
        with (
            mock.patch.object(sa.Engine, 'connect', side_effect=fault),
            self.assertRaises(connector.DatabaseError) as caught,
        ):
            database.series()
        self.assertIs(kind, type(caught.exception))
