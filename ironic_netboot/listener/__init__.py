"""The port that serves ``/v1/boot`` and nothing else of Ironic."""
