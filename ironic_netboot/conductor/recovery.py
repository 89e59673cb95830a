"""Attaches to Ironic all that carries an operation past the loss of its conductor."""

from collections.abc import Sequence
from typing import Any

from ironic.common import utils as ironic_utils
from ironic.conductor.task_manager import TaskManager

from ironic_netboot.compat import image_seams
from ironic_netboot.compat import lock_seams
from ironic_netboot.compat import step_seams
from ironic_netboot.conductor import agent_certificate
from ironic_netboot.conductor import agent_trail
from ironic_netboot.conductor import downloads
from ironic_netboot.conductor import image_record
from ironic_netboot.conductor import instance_image
from ironic_netboot.conductor import lockout
from ironic_netboot.conductor import progress
from ironic_netboot.conductor import resume
from ironic_netboot.conf import CONF

__all__: list[str] = []

SEAMS = (*image_seams.SEAMS, *lock_seams.SEAMS, *step_seams.SEAMS)
_EVENTS_WITHIN_AN_OPERATION = ('wait', 'resume', 'hold', 'unhold')


def attach(manager: Any, images: instance_image.InstanceImages) -> None:
    image_seams.around_fetch(downloads.fetch_or_use_cache)
    image_seams.around_image_preparation(images.around_preparation)
    image_seams.add_agent_options(instance_image.agent_options)
    image_seams.before_next_deploy_step(images.before_next_step)
    step_seams.before_certificate_is_checked(agent_certificate.before_check)
    # These only take notes, which a successor may want even if this conductor does not.
    step_seams.before_steps(progress.note_steps)
    step_seams.before_cleaning(progress.note_cleaning)
    step_seams.before_config_drive_is_stored(progress.note_config_drive)
    if CONF.netboot.enable_resume:
        resume.Resumer(manager).attach()
        lockout.attach(manager)
    # With SQLite there is no second conductor to take a lock away.
    if CONF.netboot.enable_fencing and not ironic_utils.is_ironic_using_sqlite():
        lock_seams.fence()


def note_event(task: TaskManager, event: str, work: Sequence[Any]) -> None:
    progress.note_event(task, event, work)
    agent_certificate.share(task.node, event)
    lockout.forget(task.node)
    agent_trail.note_event(task.node, event)
    if event not in _EVENTS_WITHIN_AN_OPERATION:
        image_record.drop(task.node)
