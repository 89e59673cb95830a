- name: Look for Bifrost's Ironic
  ansible.builtin.command:
    argv:
      - "{{ netboot_venv }}/bin/python"
      - -c
      - import importlib.metadata as m; print(m.version('ironic'))
  register: netboot_ironic_version
  changed_when: false
  failed_when: false
  check_mode: false

- name: Look for Bifrost's upper constraints
  ansible.builtin.stat:
    path: "{{ reqs_git_folder | default(netboot_root ~ '/opt/stack/requirements') }}/upper-constraints.txt"
  register: netboot_stock_constraints

- name: Check the variables
  ansible.builtin.fail:
    msg: "{{ item.fault }}"
  when: not item.holds
  any_errors_fatal: true
  loop_control:
    label: "{{ item.name }}"
  loop:
    - name: netboot_source
      holds: "{{ netboot_source | length > 0 or netboot_is_arbitrator or 'undo' in ansible_run_tags }}"
      fault: set netboot_source to a wheel, a clone or a git URL
    - name: netboot_venv
      holds: "{{ netboot_ironic_version.rc == 0 or netboot_is_arbitrator }}"
      fault: "{{ netboot_venv }} has no Ironic: install Bifrost, or set netboot_venv"
    - name: netboot_interface
      holds: "{{ netboot_own_address | length > 0 and (netboot_subnet | length > 0 or netboot_is_arbitrator) }}"
      fault: "{{ netboot_interface }} has no IPv4 address: set netboot_interface"
    - name: netboot_address
      holds: "{{ netboot_own_address in ansible_facts.all_ipv4_addresses + [''] }}"
      fault: "this host does not hold {{ netboot_own_address }}: correct netboot_address"
    - name: platform
      holds: "{{ ansible_facts.os_family in netboot_platforms or not (netboot_kea | bool or netboot_is_site) }}"
      fault: Kea and keepalived are installed on the Debian and Red Hat families only
    - name: netboot_root
      holds: "{{ netboot_live or not netboot_is_site }}"
      fault: netboot_root is for one host, so try a site with --check
    - name: hosts
      holds: "{{ netboot_peers | difference(ansible_play_hosts) | length == 0 }}"
      fault: every host of the site must be reachable

- name: Read Ironic's, dnsmasq's and the database's state
  netboot_survey:
    root: "{{ netboot_root }}"
    kea_unit: "{{ netboot_platform.kea_unit }}"
    virtual_ip: "{{ netboot_virtual_ip }}"
    database_url: "{{ netboot_database_url }}"
    facts:
      address: "{{ netboot_own_address }}"
      addresses: "{{ ansible_facts.all_ipv4_addresses }}"
      family: "{{ ansible_facts.os_family }}"
      interface: "{{ netboot_interface }}"
      is_arbitrator: "{{ netboot_is_arbitrator }}"
      subnet: "{{ netboot_subnet }}"
      version: "{{ netboot_ironic_version.stdout }}"
  register: netboot_surveyed
  any_errors_fatal: true
  no_log: true

- name: Make the plan
  vars:
    netboot_surveys: "{{ netboot_peers | map('extract', hostvars, ['netboot_surveyed', 'host']) }}"
  ansible.builtin.set_fact:
    netboot_host: "{{ netboot_surveyed.host }}"
    netboot_plan: >-
      {{ dict(netboot_peers | zip(netboot_surveys)) | netboot_plan(inventory_hostname, {
           'accept': netboot_accept,
           'database_url': netboot_database_url,
           'has_pool': netboot_pool | length > 0 or '--pool' in netboot_given_flags,
           'kea': netboot_kea | bool,
           'keep_dnsmasq': netboot_keep_dnsmasq | bool,
           'mysql_dir': netboot_mysql_dir,
           'undo': 'undo' in ansible_run_tags,
           'virtual_ip': netboot_virtual_ip}) }}
  no_log: true

- name: Check the site
  ansible.builtin.fail:
    msg: "{{ ['Nothing was changed.'] + netboot_plan.faults }}"
  when: netboot_plan.faults | length > 0
  any_errors_fatal: true

- name: Name the parts of the plan
  ansible.builtin.set_fact:
    netboot_options: "{{ netboot_host.options }}"
    netboot_dnsmasq: "{{ netboot_plan.dnsmasq }}"
  no_log: true
