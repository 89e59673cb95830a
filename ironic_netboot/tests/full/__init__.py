"""Tests that only ``make test-full`` runs."""
