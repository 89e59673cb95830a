"""Hundreds of operations, while one host after another is lost.

``NETBOOT_CHAOS_SEED`` picks the faults and the operations, though not how they
interleave. ``NETBOOT_CHAOS_OPERATIONS`` sets how many operations run, and
``NETBOOT_KEEP_LOGS`` names a folder that gets every log.
"""

import collections
from concurrent import futures
import logging
import os
import random
import re
import time
import unittest

from ironic_netboot.tests.full.chaos import faults
from ironic_netboot.tests.full.chaos import operations
from ironic_netboot.tests.full.chaos import site

SEED = os.environ.get('NETBOOT_CHAOS_SEED', '1')
OPERATIONS = int(os.environ.get('NETBOOT_CHAOS_OPERATIONS', '200'))
NODES_AT_ONCE = 14


def say(text):
    print(time.strftime('%H:%M:%S'), text, flush=True)
    logging.getLogger(site.__package__).info('*** %s', text)


class ChaosTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.site = self.enterContext(site.Site())
        self.site.start(OPERATIONS // operations.PER_NODE, SEED)
        self.ended_well = []
        self.losses = []

    def lose(self, machine, what, error):
        self.losses.append(f'{machine.name}, {what}: {error}')
        say(f'LOST: {self.losses[-1]}')

    def live(self, machine, life):
        """Return whether all of the node's operations ended well."""
        operator = operations.Operator(self.site, machine)
        for operation in life:
            try:
                operator.run(operation)
            except operations.Lost as error:
                self.lose(machine, operation.name, error)
                return False
            self.ended_well.append(operation.name)
        return True

    def check_still_deployed(self, machine):
        """A host that came back late must have undone nothing."""
        try:
            operations.Operator(self.site, machine).expect_rest_in('active')
            if not machine.is_on or machine.disk != self.site.disk_content:
                raise operations.Lost('its machine no longer runs the image')
        except operations.Lost as error:
            self.lose(machine, 'after its last operation', error)

    def recoveries(self):
        """Count what the conductors say that they did, in the nodes' history."""
        return collections.Counter(
            found[1]
            for machine in self.site.machines
            for event in operations.Operator(self.site, machine).history()
            if (found := re.match(r'Conductor \S+ (.*?)( from .*|,.*|$)', event))
        )

    def test_no_operation_is_lost(self):
        say(f'seed {SEED}: {OPERATIONS} operations')
        dice = random.Random(f'{SEED} operations')
        pool = futures.ThreadPoolExecutor(NODES_AT_ONCE)
        # If a host fails to start, the test must not wait for all the nodes.
        self.addCleanup(pool.shutdown, wait=False, cancel_futures=True)
        lives = {
            each: pool.submit(self.live, each, dice.choice(operations.LIVES))
            for each in self.site.machines
        }
        for fault in faults.schedule(SEED, site.HOSTS):
            faults.inflict(fault, self.site, say)
            if all(life.done() for life in lives.values()):
                break
        for machine, life in lives.items():
            if life.result():
                self.check_still_deployed(machine)
        recoveries = self.recoveries()
        say(f'ended well: {dict(collections.Counter(self.ended_well))}')
        for what, count in sorted(recoveries.items()):
            say(f'{count} times a conductor {what}')

        self.assertEqual([], self.losses)
        self.assertEqual(OPERATIONS, len(self.ended_well))
        self.assertIn('took over the boot files', recoveries)
        self.assertTrue([each for each in recoveries if each.startswith('repeats ')])
