"""Where the plug-in attaches to Ironic's image caches and to its writing step."""

from collections.abc import Callable
import os
from typing import Any
import uuid

from ironic_netboot.compat import patching
from ironic_netboot.conf import CONF

_DEPLOY_UTILS = 'ironic.drivers.modules.deploy_utils'
_FETCH_IMAGES = f'{_DEPLOY_UTILS}:fetch_images'
_PREPARE_IMAGE = f'{_DEPLOY_UTILS}:build_instance_info_for_deploy'
_AGENT_OPTIONS = f'{_DEPLOY_UTILS}:build_agent_options'
_NEXT_STEP = 'ironic.drivers.modules.agent_base:AgentBaseMixin.process_next_step'
_GLANCE = 'ironic.common.glance_service.service_utils'

SEAMS = (_FETCH_IMAGES, _PREPARE_IMAGE, _AGENT_OPTIONS, _NEXT_STEP)


def cached_path(cache: Any, href: str, force_raw: bool | None) -> str | None:
    """Return where one of Ironic's caches keeps an image, if it has it."""
    if cache.master_dir is None:
        return None
    if patching.get(f'{_GLANCE}:is_glance_image')(href):
        name = patching.get(f'{_GLANCE}:parse_image_id')(href)
    else:
        name = str(uuid.uuid5(uuid.NAMESPACE_URL, href))
    path = os.path.join(cache.master_dir, f'{name}.converted' if force_raw else name)
    return path if os.path.isfile(path) else None


def served_folder() -> str:
    """Return the folder in which Ironic links each node's image for the agent."""
    return os.path.join(CONF.deploy.http_root, CONF.deploy.http_image_subdir)


def served_url(node_uuid: str) -> str:
    base = (CONF.deploy.http_url or '').removesuffix('/')
    return f'{base}/{CONF.deploy.http_image_subdir}/{node_uuid}'


def around_fetch(fetch: Callable[..., Any]) -> None:
    """Send downloads to ``fetch(original, context, cache, images, force_raw, ...)``."""
    patching.wrap(_FETCH_IMAGES, fetch)


def around_image_preparation(
    prepare: Callable[[Any, Callable[[], dict[str, Any]]], dict[str, Any]],
) -> None:
    """``prepare`` gets the task, and Ironic's call that gives new ``instance_info``."""
    patching.wrap(
        _PREPARE_IMAGE, lambda original, task: prepare(task, lambda: original(task))
    )


def add_agent_options(more: Callable[[Any], dict[str, Any]]) -> None:
    patching.wrap(_AGENT_OPTIONS, lambda original, node: original(node) | more(node))


def before_next_deploy_step(goes_on: Callable[[Any], bool]) -> None:
    """On an agent's heartbeat, look at its step only if ``goes_on(task)``."""

    def next_step(
        original: Callable[..., Any], deploy: Any, task: Any, kind: str, **kwargs: Any
    ) -> Any:
        if kind != 'deploy' or goes_on(task):
            return original(deploy, task, kind, **kwargs)
        return None

    patching.wrap(_NEXT_STEP, next_step)
