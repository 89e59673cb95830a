"""What becomes of a node that was under a lost conductor's lock."""

import datetime
import time
from unittest import mock

import ddt
import futurist
from ironic.common import driver_factory
from ironic.common import states
from ironic.conductor import deployments
from ironic.db.sqlalchemy import models
from ironic.drivers.modules import deploy_utils
from ironic.drivers.modules import fake
from oslo_utils import timeutils
import sqlalchemy as sa

from ironic_netboot import holder
from ironic_netboot.compat import database
from ironic_netboot.compat import seams
from ironic_netboot.compat import step_seams
from ironic_netboot.conductor import agent_certificate
from ironic_netboot.conductor import manager
from ironic_netboot.conductor import progress
from ironic_netboot.conductor import recovery
from ironic_netboot.conductor import repeatable
from ironic_netboot.conductor import resume
from ironic_netboot.tests.unit.conductor import agent_base

FIRMWARE = {'interface': 'management', 'step': 'update_firmware', 'priority': 70}
ERASE = {'interface': 'deploy', 'step': 'erase_devices_metadata'}


class ResumeTestCase(agent_base.AgentTestCase):
    def setUp(self):
        super().setUp()
        self.register_conductor('lost')
        self.dbapi.unregister_conductor('lost')

    def lose_conductor(self, node):
        """Run Ironic's own check, with the node's lock that of an offline conductor."""
        database.write(
            sa.update(models.Node)
            .where(models.Node.id == node.id)
            .values(reservation='lost')
        )
        step_seams.free_orphans(self.manager, self.context)
        resume.Resumer(self.manager).check(self.context)
        node.refresh()
        self.assertIsNone(node.reservation)

    def assert_goes_on(self, node, state, what):
        self.lose_conductor(node)
        self.assertEqual((state, None), (node.provision_state, node.last_error))
        self.assertIn(f'repeats {what}, which was cut off', self.history(node)[-1])

    def assert_fails(self, node, state, why):
        self.lose_conductor(node)
        self.assertEqual(state, node.provision_state)
        self.assertIn('aborted due to conductor take over', node.last_error)
        self.assertIn(why, ' '.join(self.history(node)))

    def note(self, node, phase, **fields):
        progress.put(node, progress.Record(phase, int(time.time()), **fields))
        node.save()


@ddt.ddt
class DeploymentTest(ResumeTestCase):
    def test_the_seams_are_there(self):
        self.assertIsNone(seams.require(recovery.SEAMS))

    @ddt.data(*repeatable.DEPLOY_STEPS)
    def test_each_listed_step_runs_again(self, name):
        node = self.at_step('deploying', name, target_power_state='power off')
        waits = name in ('deploy', 'write_image')
        self.assert_goes_on(
            node, 'wait call-back' if waits else 'active', f'the step deploy.{name}'
        )
        self.assertEqual(name if waits else None, node.deploy_step.get('step'))
        self.assertNotIn(progress.KEY, node.driver_internal_info)

    def test_the_reboot_into_the_agent_is_from_the_network_again(self):
        node = self.at_step('deploying', 'deploy')
        self.assert_goes_on(node, 'wait call-back', 'the step deploy.deploy')
        fake.FakeManagement.set_boot_device.assert_called_once_with(
            mock.ANY, device='pxe', persistent=False
        )

    def test_a_machine_that_is_off_already_is_not_asked_to_shut_down(self):
        node = self.at_step('deploying', 'tear_down_agent', power_state='power off')
        self.assert_goes_on(node, 'active', 'the step deploy.tear_down_agent')
        self.agent.power_off.assert_not_called()

    @ddt.data(
        FIRMWARE,
        {'interface': 'deploy', 'step': 'inject_files'},
        {'interface': 'raid', 'step': 'deploy'},
        {'interface': 'deploy', 'step': 'deploy', 'execute_on_child_nodes': True},
    )
    def test_any_other_step_fails_as_in_ironic(self, step):
        node = self.at_step('deploying', step['step'], [step])
        self.assert_fails(node, 'deploy failed', f'{step["step"]} is not known to be')

    def test_a_listed_name_of_unknown_origin_fails(self):
        class Vendors(type(self.driver_of('direct'))):
            pass

        node = self.at_step('deploying', 'tear_down_agent')
        self.patch(self.driver_of('direct'), '__class__', Vendors)
        Vendors.__module__ = 'vendor.deploy'
        self.assert_fails(node, 'deploy failed', "interface is not Ironic's own")

    def driver_of(self, name):
        return driver_factory._INTERFACE_LOADERS['deploy']().get_driver(name)

    def test_a_step_that_had_ended_is_not_repeated(self):
        steps = [FIRMWARE, *agent_base.STEPS[-1:]]
        node = self.at_step('wait call-back', 'update_firmware', steps)
        self.cut_off(self.manager.continue_node_deploy, node.uuid)
        self.assert_goes_on(node, 'active', 'the choice of the next step')

    def test_a_step_that_was_due_again_is_not_skipped(self):
        again = {'skip_current_deploy_step': False}
        node = self.at_step('wait call-back', 'update_firmware', [FIRMWARE], info=again)
        self.cut_off(self.manager.continue_node_deploy, node.uuid)
        self.assert_fails(node, 'deploy failed', 'update_firmware is not known to be')

    def test_after_the_last_step(self):
        node = self.make_agent_node('deploying', {'deploy_steps': None})
        self.note(node, progress.Phase.STEPS)
        self.assert_goes_on(node, 'active', 'the end of the deployment')

    def begin(self, **arguments):
        node = self.make_agent_node('available', target_provision_state=None)
        deploy = type(self.driver_of('direct'))
        self.enterContext(mock.patch.object(deploy, 'validate'))
        self.enterContext(mock.patch.object(deployments.utils, 'update_image_type'))
        self.enterContext(
            mock.patch.object(
                deploy_utils,
                'build_instance_info_for_deploy',
                lambda task: task.node.instance_info,
            )
        )
        self.cut_off(self.manager.do_node_deploy, node.uuid, **arguments)
        return node

    def test_before_the_first_step_the_requests_own_steps_are_kept(self):
        step = {'interface': 'deploy', 'step': 'in_band', 'priority': 70, 'args': {}}
        node = self.begin(deploy_steps=[step])
        self.assert_goes_on(node, 'wait call-back', 'the start of the deployment')
        self.assertEqual([step], node.driver_internal_info['user_deploy_steps'])
        self.assertEqual('conductor-a', holder.live(node).conductor)

    def test_it_never_deploys_without_the_config_drive(self):
        node = self.begin(configdrive='secret')
        self.assertNotIn('secret', str(self.dbapi.get_node_by_id(node.id).as_dict()))
        self.assert_fails(node, 'deploy failed', 'config drive had not been saved')

    def test_a_config_drive_that_was_saved_is_used(self):
        node = self.begin(configdrive='drive')
        node.refresh()
        deployments._store_configdrive(node, 'drive')
        self.assert_goes_on(node, 'wait call-back', 'the start of the deployment')
        self.assertEqual('drive', node.instance_info['configdrive'])

    def test_a_record_from_before_a_later_change_of_state_does_not_count(self):
        later = timeutils.utcnow() + datetime.timedelta(minutes=1)
        node = self.make_agent_node('deploying', provision_updated_at=later)
        self.note(node, progress.Phase.STEPS)
        self.assert_fails(node, 'deploy failed', 'no record of how far')

    def test_work_that_keeps_killing_conductors_is_given_up(self):
        node = self.at_step('deploying', 'boot_instance')
        with mock.patch.object(repeatable.deployments, 'do_next_deploy_step') as steps:
            for _ in range(resume.MAX_REPEATS + 1):
                self.lose_conductor(node)
        self.assertEqual(resume.MAX_REPEATS, steps.call_count)
        self.assertEqual('deploy failed', node.provision_state)

    def test_a_full_worker_pool_uses_up_no_repeat(self):
        node = self.at_step('deploying', 'boot_instance')
        full = futurist.RejectedSubmission
        with mock.patch.object(self.manager._executor, 'submit', side_effect=full):
            for _ in range(resume.MAX_REPEATS + 1):
                self.lose_conductor(node)
        self.assertEqual([], self.history(node))
        self.assert_goes_on(node, 'active', 'the step deploy.boot_instance')

    def test_a_conductor_that_starts_again_goes_on_too(self):
        listed = self.at_step('deploying', 'boot_instance')
        other = self.at_step(
            'deploying', 'update_firmware', [FIRMWARE], mac='52:54:00:00:00:02'
        )
        self.manager._fail_transient_state(states.DEPLOYING, 'it was restarted')
        for node in (listed, other):
            node.refresh()
        self.assertEqual('active', listed.provision_state)
        self.assertEqual('deploy failed', other.provision_state)

    def test_a_live_conductors_lock_is_left_alone(self):
        self.register_conductor('alive')
        node = self.at_step('deploying', 'boot_instance', reservation='alive')
        self.config(group='conductor', heartbeat_interval=0)
        resume.Resumer(self.manager).check(self.context)
        node.refresh()
        self.assertEqual(
            ('deploying', 'alive'), (node.provision_state, node.reservation)
        )

    def test_no_lock_is_freed_just_after_an_outage(self):
        node = self.at_step('deploying', 'boot_instance', reservation='lost')
        resumer, now = resume.Resumer(self.manager), time.monotonic()
        for seconds, reservation in (
            (0, 'lost'),
            (10, 'lost'),
            (90, 'lost'),
            (100, 'lost'),
            (110, None),
        ):
            with mock.patch.object(resume, 'time', wraps=time) as clock:
                clock.monotonic.return_value = now + seconds
                resumer.check(self.context)
            node.refresh()
            self.assertEqual(reservation, node.reservation, seconds)

    def test_it_can_be_turned_off(self):
        self.config(group='netboot', enable_resume=False)
        other = manager.NetbootConductorManager('conductor-a')
        other.prepare_host()
        for name in ('_executor', 'ring_manager'):
            setattr(other, name, getattr(self.manager, name))
        node = self.at_step('deploying', 'boot_instance', reservation='lost')
        other._check_orphan_nodes(self.context)
        node.refresh()
        self.assertEqual('deploy failed', node.provision_state)


class OtherOperationsTest(ResumeTestCase):
    def cleaning(self, state, step):
        info = {'clean_steps': [step], 'clean_step_index': 0}
        return self.make_agent_node(
            state, info, clean_step=step, target_provision_state='manageable'
        )

    def test_an_erasure_runs_again(self):
        node = self.cleaning('cleaning', ERASE)
        self.assert_goes_on(
            node, 'clean wait', 'the step deploy.erase_devices_metadata'
        )
        self.assertEqual('manageable', node.target_provision_state)
        self.agent.execute_clean_step.assert_called_once()

    def test_a_firmware_update_does_not(self):
        node = self.cleaning('cleaning', FIRMWARE)
        self.assert_fails(node, 'clean failed', 'update_firmware is not known to be')

    def test_the_start_of_a_cleaning_keeps_the_operators_steps(self):
        node = self.make_agent_node('manageable', target_provision_state=None)
        self.cut_off(self.manager.do_node_clean, node.uuid, [ERASE])
        self.assert_goes_on(node, 'clean wait', 'the start of the cleaning')
        [step] = node.driver_internal_info['clean_steps']
        self.assertEqual(ERASE['step'], step['step'])

    def test_the_end_of_a_cleaning_repeats_no_step(self):
        node = self.make_agent_node('cleaning', target_provision_state='manageable')
        self.note(node, progress.Phase.STEPS)
        self.assert_goes_on(node, 'manageable', 'the end of the cleaning')
        self.agent.execute_clean_step.assert_not_called()

    def test_a_cleaning_whose_agent_had_just_called_waits_for_it_again(self):
        node = self.make_agent_node('cleaning', target_provision_state='manageable')
        self.note(node, progress.Phase.BETWEEN_STEPS)
        self.assert_goes_on(node, 'clean wait', 'the choice of the next step')

    def test_an_inspection_begins_again(self):
        node = self.make_agent_node(
            'inspecting', inspect_interface='agent', target_provision_state='manageable'
        )
        self.assert_goes_on(node, 'inspect wait', 'the inspection')

    def test_inspection_data_that_keeps_killing_conductors_is_given_up(self):
        node = self.make_agent_node(
            'inspecting', inspect_interface='agent', target_provision_state='manageable'
        )
        for _ in range(resume.MAX_REPEATS):
            self.assert_goes_on(node, 'inspect wait', 'the inspection')
            self.cut_off(self.manager.continue_inspection, node.uuid, {})
        self.lose_conductor(node)
        self.assertIn('repeated 3 times', self.history(node)[-1])

    def test_an_undeploy_and_the_cleaning_after_it(self):
        self.config(group='conductor', automated_clean=True)
        node = self.make_agent_node('active', target_provision_state=None)
        self.cut_off(self.manager.do_node_tear_down, node.uuid)
        with mock.patch.object(
            deployments.utils, 'node_update_cache', side_effect=SystemError
        ):
            self.lose_conductor(node)
        self.assertIn('repeats the undeploy', self.history(node)[0])
        self.assertEqual('cleaning', node.provision_state)
        self.assert_goes_on(node, 'clean wait', 'the start of the cleaning')

    def test_the_start_of_a_rescue(self):
        node = self.make_agent_node(
            'active', rescue_interface='agent', target_provision_state=None
        )
        node.driver_info |= {
            'rescue_kernel': 'http://i/k',
            'rescue_ramdisk': 'http://i/r',
        }
        node.driver_info = dict(node.driver_info)
        node.save()
        self.cut_off(self.manager.do_node_rescue, node.uuid, 'password')
        self.assert_goes_on(node, 'rescue wait', 'the start of the rescue')

    def test_what_cannot_go_on_is_told_once(self):
        node = self.make_agent_node('rescuing', target_provision_state='rescue')
        resumer = resume.Resumer(self.manager)
        for _ in range(3):
            resumer.check(self.context)
        [event] = self.history(node)
        self.assertIn('does not repeat', event)


class AgentCertificateTest(ResumeTestCase):
    def setUp(self):
        super().setUp()
        self.path = self.folder / 'lost' / 'agent.crt'
        self.path.parent.mkdir()
        self.path.write_text('this agent')
        info = {'agent_verify_ca': str(self.path), 'agent_secret_token': 'token'}
        self.node = self.at_step('wait call-back', 'deploy', info=info)
        self.cut_off(self.manager.continue_node_deploy, self.node.uuid)
        self.node.refresh()

    def test_a_successor_has_it_before_any_heartbeat(self):
        self.path.unlink()
        self.lose_conductor(self.node)
        with open(self.node.driver_internal_info['agent_verify_ca']) as file:
            self.assertEqual('this agent', file.read())

    def test_a_file_from_an_earlier_operation_does_not_shut_the_agent_out(self):
        self.path.write_text('an earlier agent')
        store = deployments.utils.store_agent_certificate
        self.assertTrue(store(self.node, 'this agent'))
        self.assertRaisesRegex(Exception, 'Detected change', store, self.node, 'other')

    def test_a_new_agent_with_the_old_token_is_not_shut_out(self):
        store = deployments.utils.store_agent_certificate
        self.node.del_driver_internal_info('agent_verify_ca')
        path = store(self.node, 'after a power cycle')
        self.node.set_driver_internal_info('agent_verify_ca', path)
        for event in ('wait', 'resume'):
            agent_certificate.share(self.node, event)
            self.assertEqual(path, store(self.node, 'after a power cycle'))

    def test_the_copy_ends_with_its_agent(self):
        self.node.set_driver_internal_info('agent_secret_token', 'the next token')
        self.path.write_text('the next agent')
        agent_certificate.share(self.node, 'resume')
        copy = self.node.driver_internal_info[agent_certificate.KEY]
        self.assertEqual('the next agent', copy['pem'])
        self.node.del_driver_internal_info('agent_verify_ca')
        agent_certificate.share(self.node, 'resume')
        self.assertNotIn(agent_certificate.KEY, self.node.driver_internal_info)
