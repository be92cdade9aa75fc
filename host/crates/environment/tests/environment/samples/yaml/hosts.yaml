---
all:
  vars:
    ansible_user: ops
    level: all
  hosts:
    cp-1: &first
      ansible_host: 192.0.2.10
      ip: 10.0.0.10
      swap: off
    cp-2:
      <<: *first
      ansible_host: 192.0.2.11
      ip: 10.0.0.11
    lonely:
  children:
    kube-master:
      hosts:
        cp-[1:2]:
    kube_node:
      vars: { level: node, nested: { a: 1 } }
      children:
        storage:
          hosts:
            db-[a:b]:
              ansible_port: 2222
          vars: { level: storage, nested: { b: 2 } }
        general:
    calico_rr:
      hosts: {}
general:
  hosts:
    wk-[9:10]:
    db-b:
  vars:
    level: general
    raw: !unsafe "{{ not a template }}"
