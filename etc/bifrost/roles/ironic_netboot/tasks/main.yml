- name: Look at the hosts
  ansible.builtin.import_tasks: survey.yml
  tags: [always]

- name: Switch to ironic-netboot
  ansible.builtin.import_tasks: switch.yml
  when: "'undo' not in ansible_run_tags"

- name: Go back to stock Bifrost
  ansible.builtin.import_tasks: undo.yml
  tags: [never, undo]
