# From no machines to a Talos cluster on Proxmox. docs/talos.md says what the template must do.
name: delivery

nodes:
  cp-1: { address: 192.0.2.11, ssh: false, groups: [control-plane], vars: { vm: { id: 111, host: pve1 } } }
  cp-2: { address: 192.0.2.12, ssh: false, groups: [control-plane], vars: { vm: { id: 112, host: pve2 } } }
  cp-3: { address: 192.0.2.13, ssh: false, groups: [control-plane], vars: { vm: { id: 113, host: pve3 } } }
  wk-1:
    address: 192.0.2.21
    ssh: false
    groups: [worker]
    vars:
      vm:
        id: 121
        host: pve1
        networks: [{ interface: eth1, bridge: vmbr1, vlan: 30, address: 198.51.100.21/24 }]

secrets:
  proxmox: { env: PROXMOX_VE_API_TOKEN }
  age-key: { file: age.key }

workflows:
  - use: builtin:talos
    with:
      directory: machines
      cluster: { id: 1, name: delivery, kubernetes_version: 1.35.2 }
      proxmox: { endpoint: "https://pve.example.com:8006", token: { secret: proxmox }, storage: local-lvm }
      image: { version: 1.12.6 }
      network: { cidr: 192.0.2.0/24, gateway: 192.0.2.1, vip: 192.0.2.10, dns: [192.0.2.1], vlan: 20 }
      vm: { tags: [talos] }
      vm_by_group:
        worker: { cores: 8, memory: 16384, disks: [{ size: 60 }, { size: 500, storage: bulk }] }
      templates:
        terraform: { repository: "https://git.example.com/ops/talos-proxmox.git", ref: main }
      sops:
        recipient: age1replace-me # what `age-keygen -y age.key` prints
        key: { secret: age-key }
      cilium: { install: if-absent }
