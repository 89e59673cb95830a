"""One real deployment. ``full/test_host_loss.py`` has every moment and loss."""

from ironic_netboot.lab.deploy import faults
from ironic_netboot.lab.deploy import operations
from ironic_netboot.tests.firmware import deploy_base


class DeploymentTest(deploy_base.DeployTestCase):
    def test_its_host_is_killed_in_the_kernel_download(self):
        # The successor needs all of it: script, kernel, the agent's calls and image.
        self.start_site()
        fault = faults.Fault(faults.Moment.KERNEL)
        self.assert_survives(operations.Operation.DEPLOYMENT, fault)
