"""The entry point by which Tempest finds our tests, options and client."""

import pathlib
from typing import Any

from oslo_config import cfg
from tempest import config as tempest_config
from tempest.test_discover import plugins

from ironic_netboot_tempest_plugin import config


class NetbootTempestPlugin(plugins.TempestPlugin):
    def load_tests(self) -> tuple[str, str]:
        package = pathlib.Path(__file__).parent
        return str(package / 'tests'), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        for group, options in config.GROUPS.items():
            conf.register_opts(options, group)

    def get_opt_lists(self) -> list[tuple[str, list[cfg.Opt]]]:
        return list(config.GROUPS.items())

    def get_service_clients(self) -> list[dict[str, Any]]:
        own = {
            'name': 'netboot',
            'service_version': 'netboot',
            'module_path': f'{__package__}.client',
            'client_names': ['NetbootClient'],
        }
        return [tempest_config.service_client_config('baremetal') | own]
