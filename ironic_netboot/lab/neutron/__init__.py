"""Real Neutron on one machine, for the tests and benchmark of the DHCP driver."""
