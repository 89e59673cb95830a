"""Where Ironic meets Kea."""
