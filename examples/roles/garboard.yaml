# What site.yml and the roles' tasks and handlers say, for Garboard.
name: roles
inventory: hosts.ini
secrets:
  redis: { env: REDIS_PASSWORD }
workflows:
  - id: hardened
    use: builtin:steps
    with:
      sudo: true
      steps:
        - name: tools
          packages: [logrotate, nftables]

        - name: netcat
          packages:
            names: netcat-traditional
            absent: true
            purge: true

        - name: group
          user_group:
            name: admins
            gid: 2000

        - name: admins
          for_each: admins
          user:
            name: { render: "{{ item.name }}" }
            groups: [admins, adm]
            shell: /bin/bash

        - name: keys
          for_each: admins
          authorized_key:
            user: { render: "{{ item.name }}" }
            key: { render: "{{ item.key }}" }
            exclusive: true

        - name: sudoers
          file:
            path: /etc/sudoers.d/admins
            template: roles/hardened/templates/sudoers.j2
            mode: "0440"
            validate: visudo -cf %s

        - name: sshd-options
          for_each: sshd_options | dict2items
          line:
            path: /etc/ssh/sshd_config
            match: { render: "^#?{{ item.key }} " }
            text: { render: "{{ item.key }} {{ item.value }}" }
            validate: sshd -tf %s
          notify: reload-sshd

        - name: forwarding
          block:
            path: /etc/ssh/sshd_config
            marker: "# {mark} admins"
            text: |
              Match Group admins
                  AllowAgentForwarding no
            validate: sshd -tf %s
          notify: reload-sshd

        - name: kernel
          sysctl:
            path: /etc/sysctl.d/60-hardened.conf
            values: { render: "{{ kernel_settings }}" }
      handlers:
        - name: reload-sshd
          service:
            name: ssh
            state: reloaded

  - id: database
    use: builtin:steps
    nodes: database
    with:
      sudo: true
      vars:
        redis_password: { secret: redis }
      steps:
        - name: install
          packages: redis-server

        - name: primary-id
          nodes: primary
          read: cat /etc/machine-id
          as: primary_id

        - name: config
          file:
            path: /etc/redis/redis.conf
            template: roles/database/templates/redis.conf.j2
            owner: redis
            group: redis
            mode: "0640"
          notify: restart-redis

        - name: running
          service:
            name: redis-server
            state: running
            enabled: true
      handlers:
        - name: restart-redis
          service:
            name: redis-server
            state: restarted

  - id: web
    use: builtin:steps
    nodes: web
    with:
      sudo: true
      steps:
        - name: install
          packages: nginx

        - name: static
          folder:
            path: /var/www/static
            source: roles/web/files/static
            prune: true

        - name: sites
          for_each: sites
          file:
            path: { render: "/etc/nginx/sites-available/{{ item.name }}" }
            template: roles/web/templates/site.conf.j2
          notify: reload-nginx

        - name: enabled
          for_each: sites
          link:
            path: { render: "/etc/nginx/sites-enabled/{{ item.name }}" }
            target: { render: "../sites-available/{{ item.name }}" }
          notify: reload-nginx

        - name: no-default
          link:
            path: /etc/nginx/sites-enabled/default
            absent: true
          notify: reload-nginx

        - name: running
          service:
            name: nginx
            state: running
            enabled: true
      handlers:
        - name: reload-nginx
          service:
            name: nginx
            state: reloaded
