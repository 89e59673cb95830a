"""Whether the instance images that agents need are there."""

from concurrent import futures
import functools
from http import HTTPStatus

from ironic_netboot.common import redact
from ironic_netboot.compat import fleet_rows
from ironic_netboot.conductor import image_record
from ironic_netboot.diagnostics import deadline
from ironic_netboot.diagnostics import http_steps
from ironic_netboot.diagnostics.fleet import standing

MAX_URLS = 32
# Not 401 and 403: the agent may have credentials.
_MISSING = (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)


class Inquiry:
    """Asks for all at once. ``problem`` takes what has come in by then."""

    def __init__(self, nodes: list[fleet_rows.Node]) -> None:
        urls = list(dict.fromkeys(filter(None, map(standing.image_url, nodes))))
        self.left_out = len(urls[MAX_URLS:])
        self._asked = {
            url: deadline.start(functools.partial(http_steps.status_of, url))
            for url in urls[:MAX_URLS]
        }

    @property
    def pending(self) -> list[futures.Future[int | str | None]]:
        return list(self._asked.values())

    def problem(self, node: fleet_rows.Node) -> str | None:
        url = standing.image_url(node)
        if url not in self._asked:
            return None
        asked, label = self._asked[url], f'its image {redact.url(url)}'
        answer = asked.result() if asked.done() else 'no answer in time'
        if isinstance(answer, int):
            is_dead = answer in _MISSING or answer >= HTTPStatus.INTERNAL_SERVER_ERROR
            return f'{label} answers {answer}' if is_dead else None
        # Until the agent needs it, the server may come back.
        if answer and image_record.steps_until_write(node) == 0:
            return f'{label} cannot be reached from this host: {answer}'
        return None
