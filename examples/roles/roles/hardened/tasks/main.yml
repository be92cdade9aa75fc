- name: Install tools
  ansible.builtin.apt:
    name: [logrotate, nftables]
    cache_valid_time: 3600

- name: Remove netcat
  ansible.builtin.apt:
    name: netcat-traditional
    state: absent
    purge: true

- name: Add the group
  ansible.builtin.group:
    name: admins
    gid: 2000

- name: Add the admins
  ansible.builtin.user:
    name: "{{ item.name }}"
    groups: [admins, adm]
    append: true
    shell: /bin/bash
  loop: "{{ admins }}"

- name: Authorize their keys
  ansible.posix.authorized_key:
    user: "{{ item.name }}"
    key: "{{ item.key }}"
    exclusive: true
  loop: "{{ admins }}"

- name: Let them use sudo
  ansible.builtin.template:
    src: sudoers.j2
    dest: /etc/sudoers.d/admins
    mode: "0440"
    validate: visudo -cf %s

- name: Set sshd's options
  ansible.builtin.lineinfile:
    path: /etc/ssh/sshd_config
    regexp: "^#?{{ item.key }} "
    line: "{{ item.key }} {{ item.value }}"
    validate: sshd -tf %s
  loop: "{{ sshd_options | dict2items }}"
  notify: Reload sshd

- name: Restrict forwarding
  ansible.builtin.blockinfile:
    path: /etc/ssh/sshd_config
    marker: "# {mark} admins"
    block: |
      Match Group admins
          AllowAgentForwarding no
    validate: sshd -tf %s
  notify: Reload sshd

- name: Harden the kernel
  ansible.posix.sysctl:
    sysctl_file: /etc/sysctl.d/60-hardened.conf
    name: "{{ item.key }}"
    value: "{{ item.value }}"
  loop: "{{ kernel_settings | dict2items }}"
