"""What the API tells GRUB when it has no script to send.

After PXE, GRUB ignores HTTP's status and runs any body. And ``source`` succeeds even if
no server answers. So every answer but the 404 sets a variable, which the root grub.cfg
reads.
"""

__all__: list[str] = []

VARIABLE = 'netboot_answer'

#: To the probe.
UP = f'set {VARIABLE}=up\n'
#: In place of a 404 with Retry-After.
WAIT = f'set {VARIABLE}=wait\n'
#: The first line of a node's script, which returns only if it could not boot.
FAILED = f'set {VARIABLE}=failed\n'
#: In a node's script that boots from the disk.
DISK = f'set {VARIABLE}=disk\n'
#: The 404's body.
REFUSED = '# Not Found\n'
