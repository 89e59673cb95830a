"""A survey as Prometheus metrics. No label holds a MAC, a node or a client's text."""

import collections
from collections.abc import Iterable
from collections.abc import Iterator
from collections.abc import Sequence
from concurrent import futures
import functools
import threading

from oslo_log import log
from prometheus_client import core
from prometheus_client import exposition
from prometheus_client import registry

from ironic_netboot.common import redact
from ironic_netboot.conductor.verdicts import Verdict
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics.fleet import kea_sight
from ironic_netboot.diagnostics.fleet import neutron_sight
from ironic_netboot.diagnostics.fleet import neutron_signs
from ironic_netboot.diagnostics.fleet import survey
from ironic_netboot.diagnostics.fleet.causes import Cause
from ironic_netboot.diagnostics.fleet.standing import Phase

LOG = log.getLogger(__name__)

# Prometheus gives a scrape up after 10 s, whatever our own time-outs are.
_SERVERS_SECONDS = 6
_SCRAPE_SECONDS = 9


def _gauge(
    name: str,
    text: str,
    labels: list[str],
    samples: Iterable[tuple[Sequence[str], int]],
) -> core.Metric:
    family = core.GaugeMetricFamily(f'ironic_netboot_{name}', text, labels=labels)
    for values, number in samples:
        family.add_metric([str(each) for each in values], number)
    return family


def _of_nodes(found: survey.Survey) -> Iterator[core.Metric]:
    phases = collections.Counter(row.standing.phase for row in found.rows)
    causes = collections.Counter(row.standing.cause for row in found.stuck)
    yield _gauge(
        'nodes',
        'Nodes in an operation, by their phase.',
        ['phase'],
        (([each], phases[each]) for each in Phase),
    )
    yield _gauge(
        'stuck_nodes',
        'Nodes that are stuck, by the likely cause.',
        ['cause'],
        (([each.word], causes[each]) for each in Cause),
    )


def _of_conductors(found: survey.Survey) -> Iterator[core.Metric]:
    yield _gauge(
        'conductor_verdict',
        '1 for the verdict on a conductor, and 0 for the others.',
        ['conductor', 'verdict'],
        (
            ([each.hostname, verdict], each.finding.verdict is verdict)
            for each in found.conductors
            for verdict in Verdict
        ),
    )
    yield _gauge(
        'conductor_nodes',
        'Nodes whose boot files or instance image a conductor holds.',
        ['conductor'],
        (([each.hostname], each.nodes) for each in found.conductors),
    )


def _of_kea(found: survey.Survey) -> Iterator[core.Metric]:
    yield _gauge(
        'kea_up',
        '1 if a Kea server was seen to be up.',
        ['server'],
        (([each.name], each.state is kea_sight.State.UP) for each in found.kea),
    )
    pools = [(each.name, pool) for each in found.kea for pool in each.pools]
    yield _gauge(
        'kea_pool_addresses',
        "Addresses in a subnet's pools.",
        ['server', 'subnet'],
        (([name, pool.subnet], pool.size) for name, pool in pools),
    )
    yield _gauge(
        'kea_pool_assigned_addresses',
        'Those that are leased or declined.',
        ['server', 'subnet'],
        (([name, pool.subnet], pool.assigned) for name, pool in pools),
    )


def _of_neutron(sight: neutron_sight.Sight) -> Iterator[core.Metric]:
    up, unchecked = kea_sight.State.UP, kea_sight.State.UNCHECKED
    yield _gauge(
        'neutron_up', "1 if Neutron's API answered.", [], [([], sight.state is up)]
    )
    # Not tenants' networks, which would add series without end.
    own = {each for ids in sight.configured.values() for each in ids}
    states = {
        each.id: neutron_signs.dhcp_of(each).state
        for each in sight.networks.values()
        if each.id in own
    }
    yield _gauge(
        'neutron_dhcp_up',
        '1 if a network in [neutron] has DHCP. Absent if that cannot be seen.',
        ['network'],
        (
            ([name], each is up)
            for name, each in states.items()
            if each is not unchecked
        ),
    )


def families(found: survey.Survey | None) -> Iterator[core.Metric]:
    text = '1 if the site could be surveyed. If not, its other gauges are absent.'
    yield _gauge('survey_ok', text, [], [([], found is not None)])
    if found:
        yield from _of_nodes(found)
        yield from _of_conductors(found)
        yield from _of_kea(found)
        if found.neutron:
            yield from _of_neutron(found.neutron)


class Collector(registry.Collector):
    """Surveys the site at each scrape. Scrapes that overlap share one survey."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._surveying: futures.Future[survey.Survey] | None = None

    def describe(self) -> list[core.Metric]:
        # Otherwise the library would collect as it registers, before workers fork.
        return []

    def collect(self) -> Iterator[core.Metric]:
        with self._lock:
            if self._surveying is None or self._surveying.done():
                take = functools.partial(survey.take, _SERVERS_SECONDS)
                self._surveying = deadline.start(take)
            surveying = self._surveying
        try:
            return families(surveying.result(_SCRAPE_SECONDS))
        except Exception as error:
            # The counts of requests are in the same scrape, and must still get out.
            LOG.warning('There are no metrics of the site: %s', redact.summary(error))
            return families(None)


def as_text() -> str:
    alone = registry.CollectorRegistry()
    alone.register(Collector())
    return exposition.generate_latest(alone).decode()
