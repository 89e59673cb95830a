"""Tests that need no hardware."""
