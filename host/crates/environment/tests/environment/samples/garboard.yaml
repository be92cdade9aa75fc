# Every key, once.
name: prod
vars: { version: 1.34.3 }
nodes:
  wk-10: { groups: worker }
  wk-2:
    address: wk-2.example.com
    groups: [worker, storage]
    labels: { disk: ssd, example.com/tier: 1.10 }
    taints: [dedicated=storage:NoSchedule]
    vars: { country: no, town: Malmö }
    ssh: { port: 2222, user: admin }
  cp-1: { address: 192.0.2.10, cluster_address: 10.0.0.10, groups: [control-plane] }
  here: { local: true }
  talos: { address: "2001:db8::1", ssh: false }
ssh:
  config: ssh_config
  user: [ops, root]
  key: ~/.ssh/id_ed25519
  jump: [bastion.example.com, direct]
  wait: 5m
  connect_timeout: 10s
  known_hosts: known_hosts
  host_keys: accept-new
  transport: system
  sudo_password: { secret: sudo }
secrets:
  sudo: { env: SUDO_PASSWORD }
  token: { file: token.txt }
  key: { sops: secrets.yaml, key: state }
  pass: { command: [pass, show, prod] }
kubernetes: { kubeconfig: kubeconfig, context: prod, via: cp-1 }
state: { node: cp-1, sudo: true }
state_key: { secret: key }
disruption: { control_planes: 1, workers: 25% }
limits: { memory: 128MiB }
workflows:
  - use: builtin:kubeadm
    with: { version: { var: version } }
    overrides: { wk-2: { packages: existing } }
    skip: preflight
  - use: ./site-cni.wasm
    id: site-cni
    nodes: [worker, cp-1]
    replaces: kubeadm/cni
    after: { check: kubeadm/join }
    allow: { kubectl: [kube-system], cluster_kinds: ClusterRole, commands: [[echo, a b]] }
    limits: { cpu: 1m }
  - use: builtin:steps
    with:
      steps:
        - { name: motd, file: { path: /etc/motd, content: "hello\n", mode: 0644 } }
        - name: enrol
          env: { TOKEN: { secret: token } }
          run: |
            ./enrol
            touch enrolled
