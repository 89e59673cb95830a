"""Operations with the real agent. Each test has a site of its own."""

import contextlib
import unittest

from ironic_netboot.common import exception
from ironic_netboot.lab.deploy import operations
from ironic_netboot.lab.deploy import site
from ironic_netboot.lab.deploy import timeline

# Into the agent and then into the instance, or only into one of them.
_BOOTS = {operations.Operation.DEPLOYMENT: ['Pxe', 'Hdd']}


class DeployTestCase(unittest.TestCase):
    def start_site(self, **layout):
        self.start_on(site.Site, site.Layout(**layout))

    def start_on(self, site_class, *arguments):
        self.timeline = timeline.Timeline()
        self.site = self.enterContext(site_class(*arguments, self.timeline))
        # Beside the other logs, which NETBOOT_KEEP_LOGS keeps.
        log = self.site.cluster.folder / 'timeline.log'
        self.addCleanup(lambda: log.write_text(f'{self.id()}\n{self.timeline}\n'))
        self.operator = operations.Operator(self.site)

    @contextlib.contextmanager
    def explained(self):
        """Add the time line to a failure."""
        try:
            yield
        except (AssertionError, exception.LabError) as error:
            raise self.failureException(f'{error}\n\n{self.timeline}') from error

    def assert_survives(self, operation, fault):
        """The operation ends well, at its first try and with no extra boot."""
        with self.explained():
            self.operator.perform(operation, fault)
            states = [new for _, new in self.operator.transitions()]
            self.assertEqual(
                self.site.api.show(self.site.node)['provision_state'], states[-1]
            )
            self.assertEqual([], [state for state in states if 'failed' in state])
            boots = [
                request.boot_device
                for request in self.site.server.power_requests()
                if not request.reset_type.endswith(('Off', 'Shutdown'))
            ]
            self.assertEqual(_BOOTS.get(operation, ['Pxe']), boots)
