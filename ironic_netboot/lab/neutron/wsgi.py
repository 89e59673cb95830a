"""A program that serves Neutron's API on the loopback port that it is given."""

import sys

from cheroot import wsgi

if __name__ == '__main__':
    # Neutron reads the command line as it is imported.
    port = int(sys.argv.pop())
    from neutron.wsgi import api

    wsgi.Server(('127.0.0.1', port), api.application).safe_start()
