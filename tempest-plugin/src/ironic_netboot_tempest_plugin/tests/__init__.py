"""What Tempest discovers."""
