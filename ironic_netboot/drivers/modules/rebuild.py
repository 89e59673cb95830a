"""Makes a node's boot files again, from Ironic's own pieces.

``prepare_ramdisk`` and ``prepare_instance`` cannot be called again: they talk
to the BMC and to DHCP, and can make a new agent token.
"""

from typing import Any

from ironic.common import pxe_utils
from ironic.common import utils as ironic_utils
from ironic.conductor.task_manager import TaskManager
from ironic.drivers.modules import boot_mode_utils
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules import inspect_utils
from ironic.drivers.modules.inspector import agent as agent_inspector

from ironic_netboot import holder
from ironic_netboot.common import exception
from ironic_netboot.compat import seams
from ironic_netboot.conf import CONF
from ironic_netboot.drivers.modules import formats

Images = dict[str, tuple[str, str]]


def _is_ipxe(task: TaskManager) -> bool:
    """Ironic's functions take this to choose the template and the folder."""
    return formats.of_node(task.node) is formats.IPXE


def images(task: TaskManager, record: holder.Record) -> list[tuple[str, str]]:
    """Return the source and the path of each file that the script needs here."""
    if record.kind == holder.Kind.INSTANCE:
        return list(_instance_images(task, record).values())
    # Find out now, and not after the download, if the script cannot be made.
    _agent_arguments(task)
    is_in_swift = CONF.pxe.ipxe_use_swift and _is_ipxe(task)
    return [] if is_in_swift else list(_ramdisk_images(task).values())


def write_script(task: TaskManager, record: holder.Record) -> bool:
    """Return False if the node needs none."""
    if record.kind == holder.Kind.INSTANCE:
        return _write_instance_script(task, record)
    _write_ramdisk_script(task)
    return True


def _agent_arguments(task: TaskManager) -> dict[str, Any]:
    if holder.operation_of(task.node) is not holder.Operation.INSPECT:
        return deploy_utils.build_agent_options(task.node)
    if not isinstance(task.driver.inspect, agent_inspector.AgentInspect):
        raise exception.CannotRebuild(
            "only the agent inspect interface's arguments are known"
        )
    api_url = deploy_utils.get_ironic_api_url()
    arguments = seams.parse_kernel_arguments(CONF.inspector.extra_kernel_params)
    callback = inspect_utils.get_inspection_callback(api_url)
    arguments['ipa-inspection-callback-url'] = callback
    if CONF.inspector.force_dhcp and 'ipa-collect-lldp' not in arguments:
        arguments['ipa-collect-lldp'] = '1'
    if ironic_utils.fast_track_enabled(task.node):
        arguments['ipa-api-url'] = api_url
    return arguments


def _ramdisk_images(task: TaskManager) -> Images:
    mode = deploy_utils.rescue_or_deploy_mode(task.node)
    # The interface "http" has its ramdisk where iPXE has, and all else where "pxe" has.
    in_http_root = holder.boot_interface_of(task.node) != 'pxe'
    return pxe_utils.get_image_info(task.node, mode=mode, ipxe_enabled=in_http_root)


def _write_ramdisk_script(task: TaskManager) -> None:
    arguments, ipxe = _agent_arguments(task), _is_ipxe(task)
    options = pxe_utils.build_pxe_config_options(
        task, _ramdisk_images(task), ipxe_enabled=ipxe, ramdisk_params=arguments
    )
    # Templates can read this one by itself, too.
    if 'ipa-api-url' in arguments:
        options['ipa-api-url'] = arguments['ipa-api-url']
    pxe_utils.create_pxe_config(task, options, ipxe_enabled=ipxe)


def _instance_images(task: TaskManager, record: holder.Record) -> Images:
    node, ipxe = task.node, _is_ipxe(task)
    option = deploy_utils.get_boot_option(node)
    if option == 'kickstart' or holder.KICKSTART_FILE in record.files:
        raise exception.CannotRebuild(
            'an Anaconda deployment would need a new agent token'
        )
    if node.deploy_interface != 'autodetect':
        return pxe_utils.get_instance_image_info(task, ipxe_enabled=ipxe)
    # After servicing, Ironic has forgotten which interface it detected.
    root = CONF.deploy.http_root if ipxe else CONF.pxe.tftp_root
    return {
        label: (
            node.instance_info[label],
            pxe_utils.get_file_path_from_label(node.uuid, root, label),
        )
        for label in ('kernel', 'ramdisk', 'boot_iso')
        if label in record.files and node.instance_info.get(label)
    }


def _write_instance_script(task: TaskManager, record: holder.Record) -> bool:
    files, ipxe = _instance_images(task, record), _is_ipxe(task)
    from_ramdisk = bool(files)
    from_iscsi = deploy_utils.is_iscsi_boot(task)
    from_disk = not (from_ramdisk or from_iscsi)
    if from_disk and not CONF.pxe.enable_netboot_fallback:
        return False
    options = pxe_utils.build_pxe_config_options(
        task, files, service=from_ramdisk or from_disk, ipxe_enabled=ipxe
    )
    pxe_utils.create_pxe_config(task, options, ipxe_enabled=ipxe)
    disk = task.node.driver_internal_info.get('root_uuid_or_disk_id')
    deploy_utils.switch_pxe_config(
        pxe_utils.get_pxe_config_file_path(task.node.uuid, ipxe_enabled=ipxe),
        disk if from_disk else None,
        boot_mode_utils.get_boot_mode(task.node),
        is_whole_disk_image=from_disk,
        iscsi_boot=from_iscsi,
        ramdisk_boot=from_ramdisk,
        ipxe_enabled=ipxe,
    )
    return True
