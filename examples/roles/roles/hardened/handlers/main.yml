- name: Reload sshd
  ansible.builtin.systemd_service:
    name: ssh
    state: reloaded
