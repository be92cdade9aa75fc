- hosts: all
  become: true
  roles: [hardened]

- hosts: database
  become: true
  vars:
    redis_password: "{{ lookup('env', 'REDIS_PASSWORD') }}"
  roles: [database]

- hosts: web
  become: true
  roles: [web]
