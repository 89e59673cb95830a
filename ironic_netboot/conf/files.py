"""Read ironic.conf as Ironic does, but with no database, RPC or traceback."""

from collections.abc import Iterator
from collections.abc import Sequence
import os
import pathlib

import ironic.conf  # noqa: F401
from oslo_config import cfg
from oslo_config import iniparser

from ironic_netboot import conf
from ironic_netboot.common import exception

__all__: list[str] = []

#: A flag, --config-file or --config-dir, and its path.
Source = tuple[str, str]


def load(sources: Sequence[Source]) -> None:
    """Fill ``CONF``, or raise InvalidConfiguration with the file at fault."""
    default_file = os.environ.get('IRONIC_CONFIG_FILE')
    default_dir = os.environ.get('IRONIC_CONFIG_DIR')
    for flag, path in sources:
        if not path:
            raise exception.InvalidConfiguration(f'{flag} is empty')
        if flag == '--config-dir' and not os.path.isdir(os.path.expanduser(path)):
            raise exception.InvalidConfiguration(f'{path} is not a directory')
    try:
        conf.CONF(
            [f'{flag}={path}' for flag, path in sources],
            project='ironic',
            default_config_files=[default_file] if default_file else None,
            default_config_dirs=[default_dir] if default_dir else None,
        )
    except (cfg.Error, OSError, UnicodeDecodeError) as error:
        raise exception.InvalidConfiguration(_explain(error, sources)) from None
    conf.validate()


def repeated_options() -> Iterator[str]:
    """Name our options that a loaded file sets to two values. The last one counts."""
    sources = [('--config-file', each) for each in conf.CONF.config_file or ()]
    sources += [('--config-dir', each) for each in conf.CONF.config_dirs]
    # Not a pipe, which oslo.config has emptied.
    for path in filter(pathlib.Path.is_file, _files(sources)):
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(path), sections).parse()
        for group in ('kea', 'netboot'):
            for name, values in sections.get(group, {}).items():
                if len(set(values)) > 1:
                    yield f'{path} sets [{group}]{name} more than once'


def _explain(error: Exception, sources: Sequence[Source]) -> str:
    if isinstance(error, UnicodeDecodeError):
        # This error does not name its file.
        faults = filter(None, map(_encoding_fault, _files(sources)))
        return next(
            faults,
            f"a configuration file is not in the locale's encoding, {error.encoding}: "
            'save it as UTF-8 and use a UTF-8 locale',
        )
    if isinstance(error, cfg.ConfigFileParseError):
        if fault := _encoding_fault(pathlib.Path(error.config_file)):
            return fault
        # The error's own text repeats the line, which may hold a password.
        if isinstance(cause := error.__context__, iniparser.ParseError):
            return f'{error.config_file}, line {cause.lineno}: {cause.msg}'
    if isinstance(error, OSError):
        return f'cannot read {error.filename}: {error.strerror}'
    return str(error)


def _files(sources: Sequence[Source]) -> Iterator[pathlib.Path]:
    for flag, text in sources:
        path = pathlib.Path(os.path.expanduser(text))
        yield from sorted(path.glob('*.conf')) if flag == '--config-dir' else [path]


def _encoding_fault(path: pathlib.Path) -> str | None:
    """Say why oslo.config could not read the file, if its encoding is the cause.

    The commands must refuse what Ironic refuses, so nothing here repairs the text.
    """
    try:
        # Not a pipe, which oslo.config has emptied.
        text = path.read_bytes().decode() if path.is_file() else ''
    except OSError:
        return None
    except UnicodeDecodeError as error:
        line = error.object.count(b'\n', 0, error.start) + 1
        return f'{path}, line {line}: not UTF-8 text: save the file as UTF-8'
    if '\0' in text:
        return f'{path} is not UTF-8 text: save the file as UTF-8'
    if text.startswith('\N{BYTE ORDER MARK}'):
        return (
            f'{path} begins with a byte order mark, which Ironic cannot read: '
            'save it as UTF-8 without one'
        )
    return None
