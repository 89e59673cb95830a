# A failure is noted, not raised, so that all hosts stop here and roll back together.
- name: Take a step unless one has failed
  when: netboot_step.host in [none, inventory_hostname] and netboot_failed_hosts | length == 0
  block:
    - name: "{{ netboot_step.values() | select | join(' ') }}"
      ansible.builtin.include_tasks: "{{ netboot_step.tasks }}.yml"
  rescue:
    - name: Note the failure
      ansible.builtin.set_fact:
        netboot_failure: >-
          {{ ansible_failed_task.name }}: {{ ansible_failed_result.stderr | default('')
             or ansible_failed_result.stdout | default('') or ansible_failed_result.msg | default('') }}
