"""Convert a site's dnsmasq files to a configuration for Kea."""
