- name: Give the host what the others have
  when: not netboot_is_arbitrator
  block:
    - name: Read the first host's loaders
      ansible.builtin.slurp:
        src: "{{ netboot_options['pxe.tftp_root'] }}/{{ item }}"
      loop: "{{ netboot_plan.lacks.tftp }}"
      delegate_to: "{{ netboot_first }}"
      register: netboot_loaders

    - name: Copy the loaders, the API's users and the fixed addresses
      netboot_files:
        base64: >-
          {{ netboot_plan.lacks.files
             | combine(netboot_loaders.results | items2dict(key_name='source', value_name='content')) }}
      no_log: true

    - name: Copy the ramdisk, the images and the loaders for HTTP
      ansible.builtin.get_url:
        url: "http://{{ netboot_host_addresses[0] }}:{{ netboot_web_port }}/{{ item.key | urlencode }}"
        dest: "{{ netboot_options['deploy.http_root'] }}/{{ item.key }}"
        checksum: sha256:{{ item.value }}
        use_proxy: false
        backup: true
        owner: ironic
        group: ironic
        mode: "0644"
      loop: "{{ netboot_plan.lacks.web | dict2items }}"
      loop_control:
        label: "{{ item.key }}"

    - name: Let the conductors call each other
      ansible.builtin.command:
        argv:
          - "{{ netboot_venv }}/bin/python"
          - -c
          - |
            import bcrypt, os, shutil, sys
            os.umask(0o077)
            with open(sys.argv[1], 'wb') as file:
                file.write(b'rpc:' + bcrypt.hashpw(input().encode(), bcrypt.gensalt(4)) + b'\n')
            shutil.chown(sys.argv[1], 'ironic')
          - "{{ netboot_own_dir }}/tls/rpc-users"
        # It is long and random, so a slow hash would only slow each call.
        stdin: "{{ netboot_authority.rpc_password }}"
        creates: "{{ netboot_own_dir }}/tls/rpc-users"
      no_log: true
