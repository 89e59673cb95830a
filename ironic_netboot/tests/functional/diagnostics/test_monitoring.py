"""The files in ``etc/prometheus`` and ``etc/grafana``, on a real Prometheus."""

import json
import pathlib
import re
import shutil
import time

import yaml

import ironic_netboot
from ironic_netboot.lab import client
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.functional import site_base

ROOT = pathlib.Path(ironic_netboot.__file__).parent.parent
FOLDER = ROOT / 'etc' / 'prometheus'


def alerts():
    [group] = yaml.safe_load((FOLDER / 'rules.yml').read_text())['groups']
    return group['rules']


class MonitoringTest(site_base.StaticSiteTestCase):
    def start_prometheus(self):
        """Run the shipped files with this site's target, and a shorter pause."""
        folder = shutil.copytree(FOLDER, self.cluster.folder / 'prometheus')
        config = yaml.safe_load((folder / 'scrape.yml').read_text())
        config['global']['evaluation_interval'] = '1s'
        [job] = config['scrape_configs']
        job['scrape_interval'] = '3s'
        job['static_configs'] = [{'targets': [str(self.front.metrics)]}]
        (folder / 'scrape.yml').write_text(yaml.safe_dump(config))
        self.prometheus = network.Endpoint('127.0.0.1')
        command = [
            process.require_program('prometheus', 'prometheus'),
            f'--config.file={folder}/scrape.yml',
            f'--storage.tsdb.path={folder}/data',
            f'--web.listen-address={self.prometheus}',
        ]
        server = self.enterContext(process.Process('prometheus', command, folder))
        server.wait_until(self.prometheus.accepts, 'it listened')

    def get(self, path, **query):
        answer = client.fetch(f'{self.prometheus.url}/api/v1/{path}', params=query)
        return answer.json()['data'] if answer.ok else {'result': [], 'alerts': []}

    def has_data(self, query):
        found = self.get('query', query=query)['result']
        return any(each['value'][1] != 'NaN' for each in found)

    def test_the_rules_pass_their_tests_and_each_has_one(self):
        promtool = process.require_program('promtool', 'prometheus')
        process.run(promtool, 'check', 'config', FOLDER / 'scrape.yml')
        process.run(promtool, 'test', 'rules', FOLDER / 'rules-test.yml')
        tested = re.findall(
            r'alertname: (\w+)', (FOLDER / 'rules-test.yml').read_text()
        )
        self.assertEqual({each['alert'] for each in alerts()}, set(tested))

    def test_each_alert_links_to_its_own_paragraph(self):
        page = (ROOT / 'doc/source/how-to/troubleshoot.rst').read_text()
        for each in alerts():
            anchor = each['annotations']['runbook_url'].split('troubleshoot.html#')[1]
            _, paragraph = page.split(f'.. _{anchor}:\n')
            self.assertIn(each['alert'], paragraph.split('\n.. _')[0])

    def test_a_killed_holder_fires_its_alert_and_the_dashboard_has_data(self):
        self.start_prometheus()
        node = self.waiting_node(self.second)
        url = f'{self.front.listener.url}/v1/boot/{node.mac}/boot.ipxe'
        process.wait_for(lambda: self.has_data('ironic_netboot_kea_up'), 'a scrape')
        self.assertFalse(self.has_data('ALERTS{alertstate="firing"}'))
        self.kill_second()

        def firing():
            client.fetch_patiently(url)
            time.sleep(1)
            found = self.get('alerts')['alerts']
            return [each for each in found if each['state'] == 'firing']

        [alert] = process.wait_for(firing, 'an alert')
        self.assertEqual(
            ('NetbootConductorGone', self.second.name),
            (alert['labels']['alertname'], alert['labels']['conductor']),
        )
        self.assertRegex(alert['annotations']['runbook_url'], '^https://.*#a-conductor')
        dashboard = json.loads((ROOT / 'etc/grafana/ironic-netboot.json').read_text())
        queries = [t['expr'] for panel in dashboard['panels'] for t in panel['targets']]
        self.assertGreater(len(queries), 10)
        self.assertEqual([], [each for each in queries if not self.has_data(each)])
