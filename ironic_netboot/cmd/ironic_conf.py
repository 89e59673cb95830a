"""Read ironic.conf as Ironic does, but with no database, RPC or traceback."""

import argparse
import codecs
from collections.abc import Iterator
from collections.abc import Sequence
import os
import pathlib

from oslo_config import cfg
from oslo_config import iniparser

from ironic_netboot.common import exception

# A flag, --config-file or --config-dir, and its path.
Source = tuple[str, str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the flags that fill ``config_sources``, in the order given."""
    parser.add_argument(
        '--config-file',
        dest='config_sources',
        action='append',
        default=[],
        type=lambda path: ('--config-file', path),
        metavar='FILE',
        help="Ironic's configuration; repeat it, and later files win",
    )
    parser.add_argument(
        '--config-dir',
        dest='config_sources',
        action='append',
        type=lambda path: ('--config-dir', path),
        metavar='DIR',
        help='a directory of *.conf files, read in the order of their names',
    )


def load(sources: Sequence[Source]) -> None:
    # Slow to import, and --help needs neither.
    import ironic.conf  # noqa: F401

    from ironic_netboot import conf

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
    try:
        content = path.read_bytes() if path.is_file() else b''
        content.decode()
    except OSError:
        return None
    except UnicodeDecodeError as error:
        line = content.count(b'\n', 0, error.start) + 1
        return f'{path}, line {line}: not UTF-8 text: save the file as UTF-8'
    if b'\0' in content:
        return f'{path} is not UTF-8 text: save the file as UTF-8'
    if content.startswith(codecs.BOM_UTF8):
        return (
            f'{path} begins with a byte order mark, which Ironic cannot read: '
            'save it as UTF-8 without one'
        )
    return None
