"""What test_metal3.py needs in place of a container engine and of Kubernetes."""
