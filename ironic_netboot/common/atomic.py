"""Writing a file that machines may be reading, so that none sees half of it."""

import os
import pathlib
import tempfile

__all__: list[str] = []


def write(path: pathlib.Path, content: bytes, mode: int) -> bool:
    """Return False if the file had that content already."""
    if path.is_file() and path.read_bytes() == content:
        return False
    with tempfile.TemporaryDirectory(dir=path.parent, prefix='.') as folder:
        new = pathlib.Path(folder, path.name)
        new.write_bytes(content)
        new.chmod(mode)
        os.replace(new, path)
    return True
