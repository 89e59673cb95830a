"""Hosts in dnsmasq's spelling, for a configuration that is written from flags."""

from collections.abc import Sequence
import ipaddress
import pathlib

from ironic_netboot.common import exception
from ironic_netboot.dnsmasq import expressions as ex
from ironic_netboot.dnsmasq import files
from ironic_netboot.dnsmasq import hosts
from ironic_netboot.dnsmasq import tags
from ironic_netboot.dnsmasq.report import Remark
from ironic_netboot.dnsmasq.report import Report
from ironic_netboot.kea import config
from ironic_netboot.kea import control
from ironic_netboot.kea import infiniband
from ironic_netboot.kea.options import Json

__all__: list[str] = []


def add_to(
    daemon: Json, server: config.Server, paths: Sequence[pathlib.Path]
) -> list[Remark]:
    """Add their reservations to what is inside a ``config.build`` result."""
    version = server.version
    subnets = {ipaddress.ip_network(e['subnet']): e for e in control.subnets_of(daemon)}
    report = Report(version)
    found = hosts.Hosts(list(subnets), version, report, servers=server.own_addresses())
    lines = files.read_hosts(paths)
    if server.site.known_only and not lines:
        raise exception.InvalidConfiguration(
            '--hosts names no machine, so with --known-only Kea would answer nobody'
        )
    for line in lines:
        with report.reading(line):
            found.read(line)
    names, known_tags = ex.Names('test'), tags.Tags(version, report)
    dropped = [found.set_tags(known_tags, names)]
    if server.site.known_only:
        dropped.append(tags.require(['!known'], known_tags.tests(None, names)))
    others = [each for each in daemon['client-classes'] if each['name'] != 'DROP']
    daemon |= found.settings()
    daemon['client-classes'] = [
        *others,
        *found.classes(),
        *ex.early_classes(names, {'DROP': ex.any_of(dropped)}),
    ]
    for network, subnet in subnets.items():
        if reservations := found.reservations(network):
            subnet['reservations'] = reservations
    if version == 4:
        infiniband.add_to(daemon)
    return report.remarks()
