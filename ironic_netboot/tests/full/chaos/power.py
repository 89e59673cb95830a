"""The time between one power-on of a simulated machine and the next power-off."""

import logging
import threading

from ironic_netboot.lab import client

LOG = logging.getLogger(__name__)


class PoweredOff(BaseException):
    """Ends a thread of the machine. No retry rule may catch it."""


class Uptime:
    """All that the machine does goes through here, so it stops with the power."""

    def __init__(self, name):
        self._name = name
        self.ended = threading.Event()

    def say(self, text):
        LOG.info('%s: %s', self._name, text)

    def sleep(self, seconds):
        if self.ended.wait(seconds):
            raise PoweredOff

    def fetch(self, url, method='GET', **options):
        self.sleep(0)
        try:
            response = client.fetch(url, method, **options)
        except Exception as error:
            self.say(f'{method} {url}: {type(error).__name__}')
            raise
        finally:
            self.sleep(0)
        self.say(f'{method} {url}: {response.status_code}')
        return response

    def spawn(self, work):
        def run():
            try:
                work()
            except PoweredOff:
                pass
            except Exception:
                LOG.exception('%s has crashed', self._name)

        threading.Thread(target=run, daemon=True).start()
