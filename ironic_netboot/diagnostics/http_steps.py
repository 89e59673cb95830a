"""Whether the servers that firmware turns to answer this host."""

from concurrent import futures
from http import HTTPStatus
import ssl

import requests
import urllib3

from ironic_netboot.common import causes
from ironic_netboot.common import exception
from ironic_netboot.common import redact
from ironic_netboot.conf import CONF
from ironic_netboot.conf import urls
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics import report
from ironic_netboot.diagnostics.report import Finding
from ironic_netboot.diagnostics.report import Status
from ironic_netboot.drivers.modules import formats
from ironic_netboot.drivers.modules import script_file

_MAX_FILES = 8
_MAX_REDIRECTS = 5
_WORST_FIRST = (Status.FAILED, Status.UNCHECKED, Status.WARNING, Status.OK)


def _why(error: BaseException) -> str:
    """The library's own text repeats the URL, with its signature."""
    if isinstance(error, requests.Timeout | TimeoutError):
        return f'no answer in {CONF.netboot.fetch_timeout} s'
    for cause in causes.chain(error):
        if isinstance(cause, OSError) and cause.strerror:
            return str(cause.strerror)
    return type(error).__name__


def _headers_of(url: str) -> requests.Response:
    with requests.Session() as session:
        # Firmware has no proxy and no .netrc.
        session.trust_env = False
        session.max_redirects = _MAX_REDIRECTS
        session.verify = ssl.get_default_verify_paths().cafile or True
        # In a hook, or the library would read a redirect's whole body.
        session.hooks['response'].append(lambda response, **_: response.close())
        # Not HEAD: a signature can be good for one method alone.
        return session.get(url, stream=True, timeout=CONF.netboot.fetch_timeout)


def _is_untrusted(error: BaseException) -> bool:
    chain = causes.chain(error)
    return any(isinstance(each, ssl.SSLCertVerificationError) for each in chain)


def status_of(url: str) -> int | str | None:
    """Return the HTTP status, or why there is none. None if this host cannot tell."""
    try:
        return _headers_of(url).status_code
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        return None if _is_untrusted(error) else _why(error)


def _ask(url: str, label: str) -> Finding:
    try:
        # The library's time-out starts anew with every byte.
        response = deadline.within(CONF.netboot.fetch_timeout, lambda: _headers_of(url))
    except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
        if _is_untrusted(error):
            # iPXE has authorities of its own.
            return report.unchecked(
                f'{label} has a certificate that this host does not trust'
            )
        return report.failed(
            'url-unreachable',
            f'{label}: {_why(error)}',
            'Start the web server there, or correct [deploy]http_url or the '
            "image's URL and start the node's operation again.",
        )
    status = response.status_code
    if status == HTTPStatus.OK and response.headers.get('Content-Length') != '0':
        return report.ok(f'{label} answers')
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return report.failed(
            'url-denied',
            f'{label} answers {status}',
            "Let the web server read the file, or renew the URL's credentials or "
            "signature and start the node's operation again.",
        )
    return report.failed(
        'url-broken',
        f'{label} ' + ('is empty' if status == HTTPStatus.OK else f'answers {status}'),
        'See that the file is whole, and that the server at [deploy]http_url serves '
        '[deploy]http_root.',
    )


def _file(download: script_file.Download) -> Finding:
    label = f'{download.command} {download.shown}'
    if '${' in download.url:
        return report.unchecked(f'{label} has a setting that only the machine knows')
    if not download.url.lower().startswith(('http://', 'https://')):
        return report.unchecked(f'{label} is not an HTTP URL')
    finding = _ask(download.url, label)
    if finding.cause and not download.needed:
        return report.warning(f'{finding.detail}, but the script may do without it')
    return finding


def files(script: str, boot_format: formats.BootFormat = formats.IPXE) -> Finding:
    wanted = boot_format.handler.downloads(script)
    if not wanted:
        return report.skipped('the script loads nothing from the network')
    with futures.ThreadPoolExecutor(_MAX_FILES) as pool:
        findings = list(pool.map(_file, wanted[:_MAX_FILES]))
    if more := len(wanted[_MAX_FILES:]):
        findings.append(report.unchecked(f'{more} more were not tried'))
    worst = min(findings, key=lambda each: _WORST_FIRST.index(each.status))
    if worst.cause:
        return worst
    return Finding(worst.status, '; '.join(each.detail for each in findings))


def endpoint() -> Finding:
    """Ask for its health: a request for the script could start a takeover."""
    try:
        roots = [urls.api_root_url(), *CONF.netboot.extra_root_urls]
    except exception.InvalidConfiguration as error:
        return report.unchecked(redact.summary(error))
    failures: list[str] = []
    for root in roots:
        url = root + urls.HEALTH_PATH
        finding = _ask(url, redact.url(url))
        if finding.status is Status.OK and failures:
            return report.warning('; '.join([*failures, finding.detail]))
        if not finding.cause:
            return finding
        failures.append(finding.detail)
    return report.failed(
        'endpoint',
        '; '.join(failures),
        'Start the API with [api]middleware = netboot, or point '
        '[pxe]ipxe_config_api_root_url at a server that passes /v1/boot to it.',
    )
