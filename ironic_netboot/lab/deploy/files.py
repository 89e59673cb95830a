"""A host's file server, which the lab can catch in the middle of a download."""

import pathlib
import re

from ironic_netboot.lab import host
from ironic_netboot.lab import process
from ironic_netboot.lab import servers

USER = 'agent'
_IMAGES = '/agent_images/'
# Less than the kernel or the image, and more than any script.
_HEAD_START = 2**20


class FileServer:
    """Replaces the host's plain nginx. A ``password`` protects instance images."""

    def __init__(self, member: host.Host, password: str | None) -> None:
        self._endpoint = member.files
        self._folder = member.folder
        auth = ''
        if password:
            users = self._folder / 'files-users'
            users.write_text(f'{USER}:{{PLAIN}}{password}\n')
            auth = f'auth_basic images; auth_basic_user_file "{users}";'
        member.file_server = servers.nginx(
            'files',
            self._folder,
            f'listen {member.files}; root "{member.http_root}"; '
            f'limit_rate_after {_HEAD_START}; '
            f'location {_IMAGES} {{ {auth} {self._brake("image")} }} '
            f'location ~ kernel$ {{ {self._brake("kernel")} }} '
            f'location ~ ramdisk$ {{ {self._brake("ramdisk")} }}',
        )

    def _flag(self, kind: str) -> pathlib.Path:
        return self._folder / f'slow-{kind}'

    def _brake(self, kind: str) -> str:
        return f'if (-f "{self._flag(kind)}") {{ limit_rate 64k; }}'

    def slow_down(self, kind: str) -> None:
        """Make each ``kernel``, ``ramdisk`` or ``image`` crawl after its first MiB."""
        self._flag(kind).touch()

    def is_sending(self) -> bool:
        """Whether a client that is still connected has got a first MiB."""
        sockets = process.run(
            *(process.require_program('ss', 'iproute2'), '--tcp', '--info', '-n'),
            *('state', 'established', 'src', str(self._endpoint)),
        )
        sent = re.findall(r'bytes_acked:(\d+)', sockets)
        return any(int(count) >= _HEAD_START for count in sent)

    def image_downloads(self) -> list[tuple[str, int]]:
        """The user ("-" for none) and the size of each download that has ended."""
        log = (self._folder / 'files-access.log').read_text()
        found = re.findall(rf'- (\S+) \[.*\] "GET {_IMAGES}\S+ \S+" 200 (\d+)', log)
        return [(user, int(size)) for user, size in found]
