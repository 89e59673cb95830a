"""The simulated machines' BMCs, which ``driver`` talks to."""

import contextlib
import threading

import flask
from werkzeug import serving


@contextlib.contextmanager
def serve(endpoint, machines):
    app = flask.Flask(__name__)
    by_name = {each.name: each for each in machines}

    @app.route('/<name>', methods=['GET', 'PUT'])
    def power(name):
        machine = by_name[name]
        if flask.request.method == 'PUT':
            buttons = {'power on': machine.power_on, 'power off': machine.power_off}
            buttons[flask.request.get_data(as_text=True)]()
        return 'power on' if machine.is_on else 'power off'

    @app.put('/<name>/boot-device')
    def boot_device(name):
        by_name[name].next_boot_device = flask.request.get_data(as_text=True)
        return ''

    server = serving.make_server(endpoint.host, endpoint.port, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        for each in machines:
            each.power_off()
