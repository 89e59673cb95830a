"""Run ``ironic-netboot kea`` in this process, which spares importing Ironic anew."""

import contextlib
import dataclasses
import io
import json
import os
import pathlib
import tempfile
from unittest import mock
import warnings

from ironic_netboot import conf
from ironic_netboot.cmd import main

_IRONIC_CONF = """
[DEFAULT]
my_ip = 192.0.2.5
my_ipv6 = 2001:db8::5
[deploy]
http_url = http://files:8080
[pxe]
ipxe_config_api_root_url = http://vip
ipxe_bootfile_name_by_arch = aarch64:arm64.efi
[kea]
"""


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str

    def json(self, status=0):
        assert self.status == status, self
        return json.loads(self.out)

    def error(self):
        """Return the one line that a refusal prints."""
        assert self.status and not self.out and self.err.count('\n') == 1, self
        return self.err


def run(*words, **kea_options):
    """Run it with a file of Ironic's options, which has these in ``[kea]``."""
    lines = [f'{name} = {value}\n' for name, value in kea_options.items()]
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, 'ironic.conf')
        path.write_text(_IRONIC_CONF + ''.join(lines))
        return bare(*words, '--config-file', path)


def bare(*words):
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(('OS_', 'IRONIC_'))
    }
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.dict(os.environ, environment, clear=True),
        warnings.catch_warnings(action='ignore'),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        conf.CONF.reset()
        try:
            status = main.main(['kea', *map(str, words)])
        except SystemExit as stop:
            status = stop.code
        finally:
            conf.CONF.reset()
    return Result(status, out.getvalue(), err.getvalue())
