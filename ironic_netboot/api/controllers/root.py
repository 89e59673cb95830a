from ironic_netboot.api.controllers.v1 import boot


class V1Controller:
    def __init__(self) -> None:
        self.boot = boot.BootController()


class RootController:
    def __init__(self) -> None:
        self.v1 = V1Controller()
