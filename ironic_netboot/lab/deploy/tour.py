"""What ``ironic-netboot lab --deploy`` does."""

import contextlib
import functools
import os
import signal

from ironic_netboot.common import exception
from ironic_netboot.lab.deploy import faults
from ironic_netboot.lab.deploy import operations
from ironic_netboot.lab.deploy import site
from ironic_netboot.lab.deploy import timeline

_OPERATIONS = (
    operations.Operation.INSPECTION,
    operations.Operation.CLEANING,
    operations.Operation.DEPLOYMENT,
)


def run(
    conductors: int, fault: faults.Fault | None, keep: bool, secure_boot: bool = False
) -> None:
    """Return only if the machine's disk holds the image, and has booted."""
    if fault and conductors < 2:
        raise exception.LabError('--kill-at needs --conductors 2 or more')
    if os.geteuid():
        raise exception.LabError('--deploy needs root, to make a network namespace')
    say = timeline.Timeline(functools.partial(print, flush=True))
    with contextlib.ExitStack() as stack:
        stack.callback(say, 'Removed everything that the lab started.')
        layout = site.Layout(conductors, secure_boot=secure_boot)
        where = stack.enter_context(site.Site(layout, say))
        operator = operations.Operator(where)
        try:
            for operation in _OPERATIONS:
                is_hit = fault and operations.operation_for(fault.moment) is operation
                operator.perform(operation, fault if is_hit else None)
        except exception.LabError as error:
            if keep:
                say(f'Failed: {error}')
                _keep(where)
            raise
        if keep:
            _keep(where)


def _keep(where: site.Site) -> None:
    where.say(f'The lab stays up until Ctrl-C. Its logs are in {where.cluster.folder}.')
    print(
        f'\n  nsenter --net=/proc/{os.getpid()}/ns/net baremetal --os-auth-type none '
        f'--os-endpoint {where.balancer.url} node show {where.node.name}\n',
        flush=True,
    )
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            signal.pause()
