"""A program that serves an OpenStack API on a loopback port."""

import importlib
import sys

__all__: list[str] = []


def command(module: str, port: int) -> list[str]:
    """Return what serves the ``application`` of a module."""
    return [sys.executable, '-m', __name__, module, str(port)]


if __name__ == '__main__':
    from cheroot import wsgi

    # The services read the command line as they are imported.
    port, module = int(sys.argv.pop()), sys.argv.pop()
    application = importlib.import_module(module).application
    wsgi.Server(('127.0.0.1', port), application).safe_start()
