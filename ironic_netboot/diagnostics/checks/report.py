"""All checks, with the table, JSON and exit status of oslo.upgradecheck."""

import collections
from collections.abc import Callable
from collections.abc import Iterable
import functools
import importlib
import textwrap

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck
import prettytable

from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks.probes import Probes

Check = Callable[[Probes], Iterable[finding.Finding]]

_TITLE = 'Network Boot Check Results'
_NOT_CHECKED = 'Not checked'

# The table of checks: each one's title, and its function in this package. To add a
# check, write a function that takes Probes and yields findings, and name it here.
# They are named, not imported, since one bad option can make an import of Ironic's
# fail, and that must stop only the checks that need it.
_CHECKS = {
    'Middleware': 'api.middleware',
    'Root URLs': 'api.root_urls',
    'Agent endpoint': 'addresses.agent_endpoint',
    'Conductors': 'conductors.plug_in',
    'Single hosts': 'addresses.single_hosts',
    'State gate': 'gate.states',
    'Root script': 'files.root_script',
    'Fallback script': 'files.fallback_script',
    'Loaders': 'loaders.served',
    'Kea servers': 'kea.servers',
    'Kea host database': 'kea.host_database',
    'Neutron networks': 'neutron.networks',
    'Neutron ports': 'neutron.ports',
}


def _load(name: str) -> Check:
    module, function = name.split('.')
    return getattr(importlib.import_module(f'{__package__}.{module}'), function)


def _findings(name: str, probes: Probes) -> list[finding.Finding]:
    """Return them worst first."""
    found = []
    try:
        for each in _load(name)(probes):
            found.append(each)
    except (exception.InvalidConfiguration, cfg.Error) as error:
        cause = f'The configuration cannot be used: {redact.summary(error)}'
        found.append(finding.failure(cause, 'correct that option'))
    except Exception as error:
        cause = f'The check stopped: {type(error).__name__}: {redact.summary(error)}'
        found.append(finding.failure(cause, 'remove that cause, and check again'))
    return sorted(found, key=lambda each: (-each.code, each.is_seen))


def _label(found: list[finding.Finding]) -> str:
    if found and not found[0].is_seen:
        return _NOT_CHECKED
    return upgradecheck.UPGRADE_CHECK_MSG_MAP[_code(found)]


def _code(found: list[finding.Finding]) -> upgradecheck.Code:
    return found[0].code if found else upgradecheck.Code.SUCCESS


def _lines(found: list[finding.Finding]) -> list[str]:
    return list(dict.fromkeys(map(str, found)))


def _as_table(results: dict[str, list[finding.Finding]]) -> str:
    """Not the library's own table, which has no word for what was not checked."""
    table = prettytable.PrettyTable(
        [_TITLE], hrules=prettytable.HRuleStyle.ALL, align='l'
    )
    # Keep URLs and commands whole.
    wrapper = textwrap.TextWrapper(
        66, subsequent_indent='  ', break_long_words=False, break_on_hyphens=False
    )
    for title, found in results.items():
        details = '\n'.join(map(wrapper.fill, _lines(found))) or None
        table.add_row([f'Check: {title}\nResult: {_label(found)}\nDetails: {details}'])
    counts = collections.Counter(map(_label, results.values()))
    return (
        f'{table}\n{counts["Success"]} passed, {counts["Warning"]} warned, '
        f'{counts["Failure"]} failed, {counts[_NOT_CHECKED]} not checked.'
    )


def _print_json(results: dict[str, list[finding.Finding]]) -> int:
    def result(_: object, found: list[finding.Finding]) -> upgradecheck.Result:
        return upgradecheck.Result(_code(found), '\n'.join(_lines(found)) or None)

    report = upgradecheck.UpgradeCommands()
    report.display_title = _TITLE
    report._upgrade_checks = tuple(
        (title, functools.partial(result, found=found))
        for title, found in results.items()
    )
    # The library takes --json only from a command line of its own.
    arguments = ['upgrade', 'check', '--json']
    return upgradecheck.main(cfg.ConfigOpts(), 'ironic-netboot', report, arguments, [])


def run(timeout: int, as_json: bool) -> int:
    """Print the report, and return the exit status."""
    probes = Probes(timeout)
    results = {title: _findings(name, probes) for title, name in _CHECKS.items()}
    if as_json:
        return _print_json(results)
    print(_as_table(results))
    return int(max(map(_code, results.values())))
