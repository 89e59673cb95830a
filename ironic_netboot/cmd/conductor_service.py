"""Ironic's conductor service, with our manager and the ports that we add."""

from ironic_netboot.cmd import backend  # noqa: F401

# isort: split
from typing import Any

from ironic.conductor import rpc_service

from ironic_netboot.common import metrics
from ironic_netboot.conductor import manager
from ironic_netboot.conf import CONF
from ironic_netboot.listener import metrics_service
from ironic_netboot.listener import service as listener
from ironic_netboot.listener.certificate import Certificate

__all__: list[str] = []


class ConductorService(rpc_service.RPCService):
    def __init__(self, host: str, embed_api: bool = False) -> None:
        super().__init__(
            host, manager.__name__, manager.NetbootConductorManager.__name__, embed_api
        )
        self._listens = embed_api and CONF.netboot.listen_in_combined
        self._companions: list[Any] = []
        # Open the ports now only to fail early. The worker opens them for good: it
        # may be spawned rather than forked, and would not inherit them.
        if self._listens:
            self._certificate = Certificate()
            listener.Listener(self._certificate).socket.close()
            if CONF.netboot.metrics_port:
                metrics_service.check_port()

    def start(self) -> None:
        super().start()
        if self._listens:
            if CONF.netboot.metrics_port:
                self._companions.append(
                    metrics_service.MetricsService(metrics.enable())
                )
            self._companions.append(listener.Listener(self._certificate))
        for each in self._companions:
            each.start()

    def stop(self) -> None:
        while self._companions:
            self._companions.pop().stop()
        super().stop()
