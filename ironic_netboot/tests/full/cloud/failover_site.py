"""A cloud whose conductors share nothing but the gateway's loaders and the balancer."""

from ironic_netboot.lab import host
from ironic_netboot.lab import openstack
from ironic_netboot.lab import process
from ironic_netboot.lab.deploy import files
from ironic_netboot.lab.deploy import ramdisk
from ironic_netboot.lab.deploy import server
from ironic_netboot.lab.deploy import site


def layout(driver, **fields):
    settings = {
        # Without it dnsmasq leases only one of a port's IPv6 addresses.
        'DEFAULT': {'dnsmasq_enable_addr6_list': driver == openstack.DNSMASQ},
        # Debian's dnsmasq 2.90 crashes at a port change that follows a boot.
        'agent': {'check_child_processes_interval': 1},
    }
    return openstack.Layout(driver=driver, agent_settings=settings, **fields)


def share_loaders(lab):
    """Ironic's own options then name each host, as they do by default."""
    tftp = 'tftp_server_v6' if lab.layout.ipv6 else 'tftp_server'
    for member in lab.hosts:
        member.configure(
            {
                'pxe': {'tftp_server': member.files.host},
                'netboot': {
                    tftp: lab.gateway.files.host,
                    'loader_url': lab.gateway.files.url,
                },
            }
        )


def uuid_on(lab, member, driver):
    """Return a UUID for a new node that every hash ring gives to this host."""
    api = lab.cluster.client(member)

    def try_one():
        uuid = lab.cluster.undisputed_uuid(driver)
        probe = api.request('POST', 'nodes', {'driver': driver, 'uuid': uuid})
        api.request('DELETE', f'nodes/{uuid}')
        return uuid if probe['conductor'] == member.name else None

    return process.wait_for(try_one, f'{member.name} to enter the hash ring')


class Site(site.Site):
    """The site with the real agent, on such a cloud."""

    def __init__(self, driver, network_interface, say):
        super().__init__(site.Layout(), say)
        self._driver = driver
        self._network_interface = network_interface

    def _configure(self, lab):
        share_loaders(lab)
        self.files = {each: files.FileServer(each, None) for each in lab.hosts}
        for member in lab.hosts:
            member.configure(
                {'agent': {'certificates_path': member.folder / 'certificates'}}
            )

    def _start(self):
        agent = ramdisk.cached(self.say)
        chosen = layout(
            self._driver,
            transport='oslo',
            settings=host.merge(
                site._SETTINGS,
                {'DEFAULT': {'default_network_interface': self._network_interface}},
            ),
            before_ironic=self._configure,
        )
        self.lab = lab = self.enter_context(openstack.OpenStack(chosen))
        self.cluster, self.bridge, self.hosts = lab.cluster, lab.wire, lab.hosts
        self.callback(self._keep_logs)
        self.server = self.enter_context(
            server.Server(self.cluster.folder / 'server', self.bridge, agent)
        )
        self._publish_images(agent)
        self.server.wait_until(self.server.endpoint.accepts, 'it listened')
        self._enrol()
        lab.cable(self.node)
        lab.attach_vif(self.node)
