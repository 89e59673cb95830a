"""All checks, run and printed by oslo.upgradecheck."""

from collections.abc import Callable
from collections.abc import Iterable
import functools
import importlib
import textwrap

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck

from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.diagnostics.checks import finding
from ironic_netboot.diagnostics.checks.probes import Probes

Check = Callable[[Probes], Iterable[finding.Finding]]

# The table of checks: each one's title, and its function in this package. To add a
# check, write a function that takes Probes and yields findings, and name it here.
# They are named, not imported, since one bad option can make an import of Ironic's
# fail, and that must stop only the checks that need it.
_CHECKS = {
    'Middleware': 'api.middleware',
    'Root URLs': 'api.root_urls',
    'Conductors': 'conductors.plug_in',
    'State gate': 'gate.states',
    'Root script': 'files.root_script',
    'Fallback script': 'files.fallback_script',
    'Loaders': 'files.loaders',
    'Kea servers': 'kea.servers',
    'Kea host database': 'kea.host_database',
}


def _load(name: str) -> Check:
    module, function = name.split('.')
    return getattr(importlib.import_module(f'{__package__}.{module}'), function)


class _Report(upgradecheck.UpgradeCommands):
    display_title = 'Network Boot Check Results'

    def __init__(self, probes: Probes) -> None:
        self._probes = probes
        self._upgrade_checks = tuple(
            (title, functools.partial(_Report._result, name=name))
            for title, name in _CHECKS.items()
        )

    def _result(self, name: str) -> upgradecheck.Result:
        found = []
        try:
            for each in _load(name)(self._probes):
                found.append(each)
        except (exception.InvalidConfiguration, cfg.Error) as error:
            cause = f'The configuration cannot be used: {redact.summary(error)}'
            found.append(finding.failure(cause, 'correct that option'))
        except Exception as error:
            cause = (
                f'The check stopped: {type(error).__name__}: {redact.summary(error)}'
            )
            found.append(finding.failure(cause, 'remove that cause, and check again'))
        found.sort(key=lambda each: -each.code)
        return upgradecheck.Result(
            found[0].code if found else upgradecheck.Code.SUCCESS,
            '\n'.join(dict.fromkeys(map(str, found))) or None,
        )

    def _get_details(self, upgrade_check_result: upgradecheck.Result) -> str | None:
        """Begin a line for each finding, and keep URLs and commands whole."""
        wrapper = textwrap.TextWrapper(
            66, subsequent_indent='  ', break_long_words=False, break_on_hyphens=False
        )
        lines = (upgrade_check_result.details or '').splitlines()
        return '\n'.join(map(wrapper.fill, lines)) or None


def run(timeout: int, as_json: bool) -> int:
    """Print the report, and return the library's exit code."""
    # The library takes --json only from a command line of its own.
    arguments = ['upgrade', 'check', *(['--json'] if as_json else [])]
    return upgradecheck.main(
        cfg.ConfigOpts(), 'ironic-netboot', _Report(Probes(timeout)), arguments, []
    )
