"""The manifests, as a real API server with the operator's schema stores them."""

from collections.abc import Iterator
import contextlib
import functools
import json
import os
import pathlib
import tempfile

from ironic_netboot.common import exception
from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers import sources
from ironic_netboot.tests.deployers.metal3 import images

_OPERATORS_API = '/apis/ironic.metal3.io/v1alpha1'
#: Objects by kind and name, such as ``Service/netboot-kea-0``.
Objects = dict[str, dict]


class APIServer:
    def __init__(self, programs: pathlib.Path, folder: pathlib.Path) -> None:
        self._programs = programs
        self._folder = folder
        self._token = os.urandom(12).hex()

    def kubectl(self, *arguments: process.Argument) -> str:
        # A file of its own, so that the tester's real cluster is never the target.
        config = self._folder / 'kubeconfig'
        return process.run(
            *(self._programs / 'kubectl', f'--kubeconfig={config}'),
            *(f'--cache-dir={self._folder}/cache', *arguments),
        )

    def _serves(self, path: str) -> bool:
        with contextlib.suppress(exception.LabError):
            return bool(self.kubectl('get', f'--raw={path}'))
        return False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        folder = self._folder
        (folder / 'tokens').write_text(f'{self._token},lab,lab,system:masters\n')
        server = {'server': 'https://127.0.0.1:6443', 'insecure-skip-tls-verify': True}
        config = {
            'clusters': [{'name': 'lab', 'cluster': server}],
            'users': [{'name': 'lab', 'user': {'token': self._token}}],
            'contexts': [{'name': 'lab', 'context': {'cluster': 'lab', 'user': 'lab'}}],
            'current-context': 'lab',
        }
        (folder / 'kubeconfig').write_text(json.dumps(config))
        process.run('openssl', 'genrsa', '-out', folder / 'key', 2048)
        etcd = [self._programs / 'etcd', '--unsafe-no-fsync']
        command = [
            *(self._programs / 'kube-apiserver', '--cert-dir=certs'),
            *('--etcd-servers=http://127.0.0.1:2379', '--token-auth-file=tokens'),
            *('--bind-address=127.0.0.1', '--advertise-address=192.0.2.1'),
            '--service-cluster-ip-range=203.0.113.0/24',
            *('--service-account-issuer=lab', '--service-account-key-file=key'),
            '--service-account-signing-key-file=key',
        ]
        with (
            network.private_namespace(),
            process.Process('etcd', etcd, folder),
            process.Process('kube-apiserver', command, folder) as api,
        ):
            api.wait_until(lambda: process.accepts('127.0.0.1', 6443), 'it listened')
            api.wait_until(lambda: self._serves('/readyz'), 'it was ready', 300)
            schema = sources.clone('ironic-standalone-operator') / 'config/crd/bases'
            self.kubectl('create', '-f', schema)
            for path in ('', '/ironics'):
                serves = functools.partial(self._serves, _OPERATORS_API + path)
                api.wait_until(serves, 'it had loaded the schema')
            yield

    def apply(self, path: pathlib.Path) -> Objects:
        """Create a file's or a kustomization's objects, in a new namespace."""
        namespace = f'test-{os.urandom(4).hex()}'
        self.kubectl('create', 'namespace', namespace)
        flags = ('-n', namespace, '-k' if path.is_dir() else '-f', path)
        self.kubectl('apply', '--validate=strict', '--warnings-as-errors', *flags)
        stored = json.loads(self.kubectl('get', '--output=json', *flags))
        return {
            f'{each["kind"]}/{each["metadata"]["name"]}': each
            for each in stored.get('items', [stored])
        }


@contextlib.contextmanager
def api_server() -> Iterator[APIServer]:
    wanted = ('etcd', 'kubernetes-server', 'kubernetes-client')
    programs = images.conda_forge('kubernetes', *wanted) / 'bin'
    with tempfile.TemporaryDirectory() as folder:
        server = APIServer(programs, pathlib.Path(folder))
        with server.running():
            yield server
