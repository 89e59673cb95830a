"""Running the operator's commands on a real site."""

import json
import os
import subprocess

from ironic_netboot.lab import host
from ironic_netboot.lab import kea_releases
from ironic_netboot.lab import process
from ironic_netboot.lab import site
from ironic_netboot.tests.functional import base


class CommandTestCase(base.ClusterTestCase):
    def words(self, *arguments):
        program = process.require_program('ironic-netboot', 'ironic-netboot')
        config = self.cluster.hosts[0].config_path
        return [program, *map(str, arguments), '--config-file', str(config)]

    def command(self, *arguments, **overrides):
        """An override is named ``GROUP__OPTION``."""
        env = os.environ | {f'OS_{name}': str(v) for name, v in overrides.items()}
        return subprocess.run(
            self.words(*arguments), env=env, capture_output=True, text=True
        )

    def as_json(self, *arguments, **overrides):
        done = self.command(*arguments, '--json', **overrides)
        self.assertEqual('', done.stderr)
        return json.loads(done.stdout)


class StaticSiteTestCase(CommandTestCase):
    """Two combined hosts and a listener, with a static Kea."""

    @classmethod
    def setUpClass(cls):
        # No node of an earlier test may turn stuck on a busy machine.
        settings = {
            'netboot': {'workers': 1, 'stuck_after': 3600, 'self_test_time': 3600},
            'api': {'ramdisk_heartbeat_timeout': 3600},
            'conductor': {'heartbeat_timeout': 3600},
        }
        cls.cluster = cls.enterClassContext(site.isolated_cluster(settings=settings))
        kea = {
            'urls': site.kea_url(cls.cluster),
            'tftp_server': cls.cluster.network.gateway,
        }
        cls.first, cls.second, cls.front = (
            cls.cluster.add_host({'kea': kea}) for _ in range(3)
        )
        cls.cluster.start(host.COMBINED, host.COMBINED, host.LISTENER)
        cls.kea = site.start_network_services(
            cls.cluster, '--hooks-dir', str(kea_releases.INSTALLED.hooks_dir)
        )
        cls.wait_for_ring(cls.first, cls.second)

    def kill_second(self):
        self.second.kill()
        self.addCleanup(self.second.wait)
        self.addCleanup(self.second.start)
