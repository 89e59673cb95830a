"""Boot configuration API and Kea DHCP for unmodified OpenStack Ironic."""

from ironic_netboot._released import importer as _importer

_importer.install()
