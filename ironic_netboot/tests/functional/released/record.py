"""Runs a release on real servers, and saves what it stores for later ones to open.

As root: python -m ironic_netboot.tests.functional.released.record COMMIT
"""

import json
import os
import pathlib
import sys
import unittest

from ironic_netboot.tests import released
from ironic_netboot.tests.functional.released import ironic_site
from ironic_netboot.tests.functional.released import neutron_site
from ironic_netboot.tests.released import names


def main(release):
    sites = (*ironic_site.SITES, neutron_site.Site)
    recorders = [
        type(each.__name__, (each,), {'written_by': release}) for each in sites
    ]
    (released.HERE / release).mkdir(exist_ok=True)
    with released.running(release):
        members = names.members(
            pathlib.Path(os.environ['PYTHONPATH'], 'ironic_netboot')
        )
        lines = ',\n'.join(json.dumps({k: v})[1:-1] for k, v in members.items())
        (released.HERE / release / 'members.json').write_text(f'{{\n{lines}\n}}\n')
        suite = unittest.TestSuite(each('record') for each in recorders)
        return not unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful()


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))
