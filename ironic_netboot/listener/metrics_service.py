"""The metrics port, which is never the one that faces the machines."""

import threading
from wsgiref.simple_server import WSGIServer

from oslo_service import service
import prometheus_client

from ironic_netboot.common import exception
from ironic_netboot.conf import CONF
from ironic_netboot.diagnostics.fleet import metrics_view
from ironic_netboot.listener import service as listener


def check_port() -> None:
    if CONF.netboot.metrics_port == CONF.netboot.port:
        raise exception.InvalidConfiguration(
            '[netboot]metrics_port must differ from [netboot]port'
        )
    listener.bind(
        CONF.netboot.metrics_host_ip,
        CONF.netboot.metrics_port,
        '[netboot]metrics_host_ip and [netboot]metrics_port',
    ).close()


class MetricsService(service.ServiceBase):
    def __init__(self, registry: prometheus_client.CollectorRegistry) -> None:
        self._registry = registry
        self._server: WSGIServer | None = None
        self._stopped = threading.Event()

    def start(self) -> None:
        self._registry.register(metrics_view.Collector())
        self._server, _ = prometheus_client.start_http_server(
            CONF.netboot.metrics_port, CONF.netboot.metrics_host_ip, self._registry
        )

    def stop(self, graceful: bool = True) -> None:
        if self._server:
            self._server.shutdown()
        self._stopped.set()

    def wait(self) -> None:
        self._stopped.wait()

    def reset(self) -> None:
        pass
