"""Plays the agent's command API, and the steps that it runs on the machine's disk."""

import contextlib
import hashlib
import threading

import flask
import requests
from werkzeug import serving

_STEPS = {
    'clean': [('erase_devices_metadata', 99)],
    'deploy': [('write_image', 0)],
}
_ERASE_SECONDS = 2
_SHUTDOWN_SECONDS = 0.5


# The agent reports an error by its class's name, so these names are its own.
class ImageDownloadError(Exception):
    pass


class ImageDownloadFatalError(Exception):
    pass


class ImageChecksumError(Exception):
    pass


class CommandExecutionError(Exception):
    pass


_ERRORS = (
    ImageDownloadError,
    ImageDownloadFatalError,
    ImageChecksumError,
    CommandExecutionError,
)


class Commands:
    def __init__(self, machine, uptime, arguments, token):
        self._machine = machine
        self._uptime = uptime
        self._arguments = arguments
        self._token = token
        self._lock = threading.Lock()
        self._results = []
        #: A command has ended in the background, which calls for a heartbeat.
        self.has_news = False

    @contextlib.contextmanager
    def listening(self, port, cert, key):
        app = flask.Flask(__name__)
        app.add_url_rule('/v1/commands/', None, self._answer, methods=['GET', 'POST'])
        server = serving.make_server(
            self._machine.address, port, app, threaded=True, ssl_context=(cert, key)
        )
        # Else a conductor that is frozen in its handshake keeps all others out.
        server.socket.do_handshake_on_connect = False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

    def _answer(self):
        request = flask.request
        if request.args.get('agent_token') != self._token:
            return {'faultstring': 'Token invalid.'}, 401
        with self._lock:
            if request.method == 'GET':
                return flask.jsonify(commands=self._results)
            if self._results and self._results[-1]['command_status'] == 'RUNNING':
                return {'faultstring': 'Agent is busy'}, 409
            return flask.jsonify(self._start(**request.json))

    def _start(self, name, params):
        kind, _, command = name.partition('.')
        self._uptime.say(f'runs {name} {params.get("step", {}).get("step", "")}')
        result = {'command_name': command, 'command_error': None}
        if command == f'execute_{kind}_step':
            result |= {'command_status': 'RUNNING', 'command_result': None}
            self._uptime.spawn(lambda: self._run_step(result, kind, params['step']))
        elif command == 'power_off':
            result |= {'command_status': 'RUNNING', 'command_result': None}
            self._uptime.spawn(self._shut_down)
        else:
            value = _list_steps(kind) if command == f'get_{kind}_steps' else {}
            result |= {'command_status': 'SUCCEEDED', 'command_result': value}
        self._results.append(result)
        return result

    def _shut_down(self):
        self._uptime.sleep(_SHUTDOWN_SECONDS)
        self._machine.power_off()

    def _run_step(self, result, kind, step):
        try:
            getattr(self, f'_{step["step"]}')(**step.get('args') or {})
        except _ERRORS as error:
            self._uptime.say(f'{step["step"]} fails: {error!r}')
            report = {'type': type(error).__name__, 'details': str(error)}
            outcome = {'command_status': 'FAILED', 'command_error': report}
        else:
            value = {f'{kind}_step': step}
            outcome = {'command_status': 'SUCCEEDED', 'command_result': value}
        with self._lock:
            result |= outcome
        self.has_news = True

    def _erase_devices_metadata(self):
        self._uptime.sleep(_ERASE_SECONDS)
        self._machine.disk = b''

    def _option(self, name, default):
        return int(
            self._arguments.get(f'ipa-image-download-connection-{name}', default)
        )

    def _repeat(self, errors, work, *arguments):
        for _ in range(self._option('retries', 9)):
            with contextlib.suppress(*errors):
                return work(*arguments)
            self._uptime.sleep(self._option('retry-interval', 10))
        return work(*arguments)

    def _write_image(self, image_info, configdrive=None):
        self._repeat((ImageDownloadError, ImageChecksumError), self._stream, image_info)

    def _stream(self, image_info):
        errors = (ImageDownloadError, requests.RequestException)
        try:
            response = self._repeat(errors, self._connect, image_info['urls'][0])
        except requests.RequestException as error:
            raise CommandExecutionError(error) from None
        self._machine.disk = b'half an image'
        try:
            content = response.content
        except requests.RequestException as error:
            raise ImageDownloadError(error) from None
        self._uptime.sleep(0)
        self._machine.disk = content
        digest = hashlib.new(image_info['os_hash_algo'], content).hexdigest()
        if digest != image_info['os_hash_value']:
            raise ImageChecksumError(digest)

    def _connect(self, url):
        response = self._uptime.fetch(
            url, stream=True, timeout=self._option('timeout', 60)
        )
        if response.status_code >= 500:
            raise ImageDownloadError(response.status_code)
        if response.status_code != 200:
            raise ImageDownloadFatalError(response.status_code)
        return response


def _list_steps(kind):
    steps = [
        {'interface': 'deploy', 'step': name, 'priority': priority}
        for name, priority in _STEPS[kind]
    ]
    return {
        f'{kind}_steps': {'GenericHardwareManager': steps},
        'hardware_manager_version': {'generic_hardware_manager': '1.2'},
    }
