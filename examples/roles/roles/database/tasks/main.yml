- name: Install Redis
  ansible.builtin.apt:
    name: redis-server
    cache_valid_time: 3600

- name: Read the primary's id
  ansible.builtin.command: cat /etc/machine-id
  delegate_to: "{{ groups.primary[0] }}"
  run_once: true
  changed_when: false
  register: primary_id

- name: Configure Redis
  ansible.builtin.template:
    src: redis.conf.j2
    dest: /etc/redis/redis.conf
    owner: redis
    group: redis
    mode: "0640"
  notify: Restart Redis

- name: Run Redis
  ansible.builtin.systemd_service:
    name: redis-server
    state: started
    enabled: true
