name: prod
extends: base.yaml
vars: { greeting: welcome }
inventory: hosts.env
nodes:
  cp-1: { cluster_address: 10.0.0.10 }
  wk-10: 192.0.2.30
  wk-2:
    address: wk-2.example.com
    groups: [worker, storage]
    labels: { disk: ssd, example.com/tier: 1.10 }
    taints: [dedicated=storage:NoSchedule]
    vars: { country: no, rack: 7 }
    ssh: { port: 2222, user: admin, host_keys: strict, transport: system }
  here: { local: yes }
  talos: { address: "2001:db8::1", ssh: false }
kubernetes: { kubeconfig: kubeconfig, context: prod, via: cp-1 }
state: { node: cp-1, sudo: true }
state_key: { secret: key }
disruption: { control_planes: 1, workers: 50% }
workflows:
  - { use: builtin:steps, skip: metrics }
  - use: ./puppet.wasm
    id: site-cni
    nodes: [worker, cp-1]
    replaces: steps/cni
    with: { stages: [{ name: install, nodes: all }] }
    overrides: { storage: { mtu: 9000 } }
    limits: { cpu: 2m }
    allow:
      exec: [worker]
      sudo: wk-2
      commands: [[systemctl, restart]]
      paths: [/etc/cni]
      kubectl: [kube-system]
      cluster_kinds: [ClusterRole]
      http: ["https://charts.example.com/"]
      process: [helm]
      read: [charts]
      write: false
      reveal: "*"
  - use: ./puppet.wasm
    id: maintenance
    allow: requested
    after: { reboot: steps/drain }
    before: { check: steps/motd }
    with: { stages: [{ name: check }, { name: reboot, nodes: worker, destructive: true }] }
