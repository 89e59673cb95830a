"""A program that serves an OpenStack API on a loopback port."""

import importlib
import sys

__all__: list[str] = []


def command(module: str, port: int, threads: int = 10) -> list[str]:
    """Return what serves the ``application`` of a module."""
    return [sys.executable, '-m', __name__, module, str(port), str(threads)]


if __name__ == '__main__':
    from cheroot import wsgi

    # The services read the command line as they are imported.
    module, port, threads = sys.argv[1:]
    del sys.argv[1:]
    application = importlib.import_module(module).application
    address = '127.0.0.1', int(port)
    wsgi.Server(address, application, int(threads), request_queue_size=128).safe_start()
