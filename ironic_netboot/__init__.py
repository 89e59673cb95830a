"""Boot configuration API and Kea DHCP for unmodified OpenStack Ironic."""
