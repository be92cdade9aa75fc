name: it fixes the file and the running kernel, each only where it differs
use: module.wasm
with: { leave: [fs.suid_dumpable] }
nodes:
  fresh: {}
  drifted:
    files:
      /etc/sysctl.d/90-hardening.conf: &hardened |
        fs.protected_hardlinks = 1
        fs.protected_symlinks = 1
        kernel.dmesg_restrict = 1
        kernel.kptr_restrict = 1
        kernel.randomize_va_space = 2
        net.ipv4.conf.all.accept_source_route = 0
        net.ipv4.tcp_syncookies = 1
  until-reboot: { facts: [loaded] }
commands:
  - { run: sysctl -p /etc/sysctl.d/90-hardening.conf, sets: loaded }
  - { starts: sysctl fs.protected_hardlinks, when: loaded, stdout: *hardened }
  - { starts: sysctl fs.protected_hardlinks, stdout: "fs.protected_hardlinks = 0\n" }
expect:
  changes:
    fresh: [create /etc/sysctl.d/90-hardening.conf*, run sudo sysctl -p *]
    drifted: [run sudo sysctl -p *]
    until-reboot: [create /etc/sysctl.d/90-hardening.conf*]
  files:
    all: { /etc/sysctl.d/90-hardening.conf: *hardened }
