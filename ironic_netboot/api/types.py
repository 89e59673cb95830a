"""WSME types for the arguments in a boot URL."""

import re

from wsme import types as wtypes

from ironic_netboot.common import mac


class MacType(wtypes.UserType):
    basetype = str
    name = 'mac'

    def frombasetype(self, value: str) -> mac.MAC:
        return mac.parse(value)


class FileNameType(wtypes.UserType):
    """A name that is harmless even to a boot interface that makes it a path."""

    basetype = str
    name = 'file name'

    _PATTERN = re.compile(r'[A-Za-z0-9_][A-Za-z0-9._-]{0,254}')

    def frombasetype(self, value: str) -> str:
        if not self._PATTERN.fullmatch(value):
            raise ValueError('not a file name')
        return value


mac_address = MacType()
file_name = FileNameType()
