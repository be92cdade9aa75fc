- name: Restart Redis
  ansible.builtin.systemd_service:
    name: redis-server
    state: restarted
