- name: Reload nginx
  ansible.builtin.systemd_service:
    name: nginx
    state: reloaded
