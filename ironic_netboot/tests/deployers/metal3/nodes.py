"""A node of Kubernetes: a network namespace, and the host-network pods on it."""

import contextlib
import os
import pathlib

from ironic_netboot.lab import network
from ironic_netboot.lab import process
from ironic_netboot.tests.deployers.metal3 import containers
from ironic_netboot.tests.deployers.metal3 import images
from ironic_netboot.tests.deployers.metal3 import manifests

#: The bridge of the cluster's own network, and the lab's address on it.
CLUSTER_BRIDGE = 'cluster'
CLUSTER_GATEWAY = '198.51.100.1'


class Node:
    def __init__(
        self,
        site: pathlib.Path,
        number: int,
        objects: manifests.Objects,
    ) -> None:
        """``number`` ends its addresses. ``site`` has a folder for each secret."""
        self.address = f'192.0.2.{number}'
        self.host_ip = f'198.51.100.{number}'
        self.folder = site / f'node-{number}'
        self.folder.mkdir()
        self.containers: dict[str, containers.Container] = {}
        self._secrets = site
        self._objects = objects
        self._stack = contextlib.ExitStack()
        with network.private_namespace():
            self._namespace = os.open('/proc/thread-self/ns/net', os.O_RDONLY)
        self._stack.callback(os.close, self._namespace)
        self._plug('eth0', CLUSTER_BRIDGE, self.host_ip)
        self._plug('eth1', network.Bridge.name, self.address)

    def _plug(self, interface: str, bridge: str, address: str) -> None:
        cable = f'{self.folder.name}-{interface}'
        namespace = f'/proc/{os.getpid()}/fd/{self._namespace}'
        peer = f'peer name {interface} netns {namespace}'
        network.ip(f'link add {cable} master {bridge} up type veth {peer}')
        self._stack.callback(network.ip, f'link delete {cable}')
        with network.in_namespace(self._namespace):
            network.ip(f'address add {address}/24 dev {interface}')
            network.ip(f'link set {interface} up')
            if bridge == CLUSTER_BRIDGE:
                network.ip(f'route add 203.0.113.0/24 dev {interface}')

    def power_off(self) -> None:
        """Nothing gets to say goodbye."""
        self._stack.close()

    def restart(self, name: str) -> None:
        """As the kubelet does: with its volumes, and otherwise from the image."""
        self.containers[name].kill()
        with network.in_namespace(self._namespace):
            self.containers[name].start()

    def has_address(self, address: str) -> bool:
        with network.in_namespace(self._namespace):
            return bool(network.ip(f'-brief address show to {address}').strip())

    def route_services(self, endpoints: dict[str, str]) -> None:
        """Send each Service's address to a host, with the rule that kube-proxy uses."""
        iptables = (process.require_program('iptables', 'iptables'), '-t', 'nat')
        with network.in_namespace(self._namespace):
            process.run(*iptables, '-F', 'OUTPUT')
            for name, host in endpoints.items():
                service = self._objects[f'Service/{name}']['spec']
                [port] = service['ports']
                process.run(
                    *(*iptables, '-A', 'OUTPUT', '-d', service['clusterIP']),
                    *('-p', 'tcp', '--dport', port['port'], '-j', 'DNAT'),
                    *('--to-destination', f'{host}:{port["targetPort"]}'),
                )

    def volume(self, name: str) -> pathlib.Path:
        path = self.folder / f'volume-{name}'
        path.mkdir(exist_ok=True)
        path.chmod(0o777)
        return path

    def _variables(self, container: dict, pod_name: str) -> dict[str, str]:
        env = {}
        for key, each in self._objects.items():
            if key.startswith('Service/'):
                name = each['metadata']['name'].upper().replace('-', '_')
                env[f'{name}_SERVICE_HOST'] = each['spec']['clusterIP']
        for each in container.get('envFrom', []):
            env |= self._objects[f'ConfigMap/{each["configMapRef"]["name"]}']['data']
        fields = {'metadata.name': pod_name, 'status.podIP': self.host_ip}
        for each in container.get('env', []):
            field = each.get('valueFrom', {}).get('fieldRef', {}).get('fieldPath')
            env[each['name']] = fields[field] if field else each['value']
        return env

    def run_pod(self, name: str, pod: dict) -> None:
        volumes = {
            each['name']: (self._secrets / each['secret']['secretName'], 'ro')
            if 'secret' in each
            else (self.volume(each['name']), 'rw')
            for each in pod.get('volumes', [])
        }
        for spec in pod['containers']:
            mounts = {
                each['mountPath']: volumes[each['name']]
                for each in spec.get('volumeMounts', [])
            }
            container = containers.Container(
                self.folder / spec['name'],
                images.pull(spec['image']),
                spec,
                self._variables(spec, name),
                mounts,
            )
            with network.in_namespace(self._namespace):
                self.containers[spec['name']] = self._stack.enter_context(container)
