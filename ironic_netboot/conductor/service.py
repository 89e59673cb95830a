"""Ironic's conductor service, with our manager and the ports that we add."""

from typing import Any

from ironic.conductor import rpc_service

from ironic_netboot import metrics
from ironic_netboot.conductor import manager
from ironic_netboot.conf import CONF
from ironic_netboot.listener import metrics_service
from ironic_netboot.listener import service as listener


class ConductorService(rpc_service.RPCService):
    def __init__(self, host: str, embed_api: bool = False) -> None:
        super().__init__(
            host, manager.__name__, manager.NetbootConductorManager.__name__, embed_api
        )
        self._listens = embed_api and CONF.netboot.listen_in_combined
        self._companions: list[Any] = []
        # Only a trial: the worker opens the ports, and it may be spawned.
        if self._listens:
            listener.Listener().socket.close()
            if CONF.netboot.metrics_port:
                metrics_service.check_port()

    def start(self) -> None:
        super().start()
        if self._listens:
            if CONF.netboot.metrics_port:
                self._companions.append(
                    metrics_service.MetricsService(metrics.enable())
                )
            self._companions.append(listener.Listener())
        for each in self._companions:
            each.start()

    def stop(self) -> None:
        while self._companions:
            self._companions.pop().stop()
        super().stop()
