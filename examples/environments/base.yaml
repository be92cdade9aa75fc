# What the three environments share. It has no `name`, so it can't be applied by itself.
vars:
  version: 1.37.1
  banner: "Managed by Garboard\n"

ssh:
  user: ops

workflows:
  - use: builtin:kubeadm
    with:
      version: { var: version }

  - id: banner
    use: builtin:steps
    with:
      steps:
        - { name: motd, sudo: true, file: { path: /etc/motd, content: { var: banner } } }

  - id: workloads
    use: builtin:steps
    with:
      steps:
        - { name: site, apply: manifests/site.yaml }
