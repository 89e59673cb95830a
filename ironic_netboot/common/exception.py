"""The errors that this package raises outside a request."""


class NetbootError(Exception):
    """An error whose message is one line, fit to show to an operator."""


class InvalidConfiguration(NetbootError):
    """An option has a value that cannot work."""


class IncompatibleIronic(NetbootError):
    """The installed Ironic lacks something that the plug-in attaches to."""


class LabError(NetbootError):
    """The lab could not start a service or boot a machine."""


class CannotRebuild(NetbootError):
    """Only the conductor that began the operation can make its files."""
