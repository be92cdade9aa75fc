- name: Install nginx
  ansible.builtin.apt:
    name: nginx
    cache_valid_time: 3600

- name: Copy the static files
  ansible.posix.synchronize:
    src: static/
    dest: /var/www/static
    archive: false
    recursive: true
    checksum: true
    delete: true

- name: Write the sites
  ansible.builtin.template:
    src: site.conf.j2
    dest: /etc/nginx/sites-available/{{ item.name }}
  loop: "{{ sites }}"
  notify: Reload nginx

- name: Enable the sites
  ansible.builtin.file:
    path: /etc/nginx/sites-enabled/{{ item.name }}
    src: ../sites-available/{{ item.name }}
    state: link
  loop: "{{ sites }}"
  notify: Reload nginx

- name: Disable the default site
  ansible.builtin.file:
    path: /etc/nginx/sites-enabled/default
    state: absent
  notify: Reload nginx

- name: Run nginx
  ansible.builtin.systemd_service:
    name: nginx
    state: started
    enabled: true
