"""Plays the calls that ironic-python-agent 13 makes, and gives up where it does."""

import contextlib
import time

import requests
import tenacity

from ironic_netboot.lab import process
from ironic_netboot.tests.full.chaos import commands

_PORT = 9999
_VERSION = {'X-OpenStack-Ironic-API-Version': '1.68'}
_RESTART_SECONDS = 30
# The real agent waits 90 to 180 s, and at least 5 s after a command has ended.
_HEARTBEAT_SECONDS = (8, 16)
_FORCED_HEARTBEAT_SECONDS = 2
_FAILED_HEARTBEAT_SECONDS = (5, 10)


def run_as_service(machine, uptime, arguments):
    """A ramdisk starts its agent again if that exits with an error."""
    while True:
        try:
            return _Agent(machine, uptime, arguments).run()
        except (requests.RequestException, tenacity.RetryError) as error:
            uptime.say(f'the agent exits: {error!r}')
            uptime.sleep(_RESTART_SECONDS)


class _Agent:
    def __init__(self, machine, uptime, arguments):
        self._machine = machine
        self._uptime = uptime
        self._arguments = arguments
        self._lock_pauses = iter((5, 10))

    def run(self):
        if url := self._arguments.get('ipa-inspection-callback-url'):
            self._retrying(
                retry=tenacity.retry_if_exception_type(
                    (requests.ConnectionError, requests.HTTPError)
                ),
                stop=tenacity.stop_after_attempt(5),
                wait=tenacity.wait_exponential(multiplier=1.5, min=5, max=30),
            )(self._post_inventory, url)
        if url := self._arguments.get('ipa-api-url'):
            found = self._retrying(
                retry=tenacity.retry_if_result(lambda found: not found),
                stop=tenacity.stop_after_delay(600),
                wait=tenacity.wait_random_exponential(min=1, max=60),
            )(self._look_up, url)
            if (token := found['config']['agent_token']) == '******':
                self._uptime.say('the agent locks down: its token was given out before')
            else:
                self._serve(f'{url}/v1/heartbeat/{found["node"]["uuid"]}', token)

    def _retrying(self, **rules):
        return tenacity.Retrying(sleep=self._uptime.sleep, **rules)

    def _post_inventory(self, url):
        inventory = {
            'interfaces': [{'name': 'eth0', 'mac_address': self._machine.mac}],
            'cpu': {'architecture': 'x86_64'},
            'boots': self._machine.boots,
        }
        response = self._uptime.fetch(url, 'POST', json={'inventory': inventory})
        # Any other refusal is final.
        if response.status_code >= 500 or response.status_code == 409:
            response.raise_for_status()

    def _look_up(self, url):
        with contextlib.suppress(requests.RequestException):
            response = self._uptime.fetch(
                f'{url}/v1/lookup?addresses={self._machine.mac}', headers=_VERSION
            )
            if response.status_code == 409:
                self._uptime.sleep(next(self._lock_pauses, 30))
            if response.status_code == 200:
                return response.json()
        return None

    def _make_certificate(self):
        cert, key = (self._machine.folder / name for name in ('cert', 'key'))
        process.run(
            *('openssl', 'req', '-x509', '-nodes', '-days', 1, '-subj', '/CN=agent'),
            *('-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'),
            *('-addext', f'subjectAltName=IP:{self._machine.address}'),
            *('-keyout', key, '-out', cert),
        )
        return cert, key

    def _serve(self, heartbeat_url, token):
        cert, key = self._make_certificate()
        api = commands.Commands(self._machine, self._uptime, self._arguments, token)
        body = {
            'callback_url': f'https://{self._machine.address}:{_PORT}',
            'agent_token': token,
            'agent_version': '13.0.0',
            'agent_verify_ca': cert.read_text(),
        }
        with api.listening(_PORT, cert, key):
            while True:
                api.has_news = False
                is_heard = self._heartbeat(heartbeat_url, body)
                seconds = _HEARTBEAT_SECONDS if is_heard else _FAILED_HEARTBEAT_SECONDS
                due = time.monotonic() + self._machine.random.uniform(*seconds)
                self._uptime.sleep(_FORCED_HEARTBEAT_SECONDS)
                while time.monotonic() < due and not api.has_news:
                    self._uptime.sleep(0.5)

    def _heartbeat(self, url, body):
        try:
            return self._uptime.fetch(url, 'POST', json=body, headers=_VERSION).ok
        except requests.RequestException:
            return False
