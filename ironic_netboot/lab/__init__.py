"""Real services and VMs for `ironic-netboot lab`, tests and benchmarks."""
