"""Tests that boot a real node."""
