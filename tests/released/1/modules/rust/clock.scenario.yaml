name: chrony restarts only where its settings change
use: module.wasm
with: { server: ntp.example.com }
nodes:
  wk-1: { groups: [worker] }
  wk-2:
    groups: [worker]
    files: { /etc/chrony/conf.d/site.conf: "server ntp.example.com iburst\n" }
    facts: [in-sync]
commands:
  - { run: systemctl restart chrony, sets: in-sync }
  - { run: chronyc waitsync 1, when: in-sync }
  - { run: chronyc waitsync 1, status: 1 }
expect:
  changes:
    wk-1: [create /etc/chrony/conf.d/site.conf, run sudo systemctl restart chrony]
  files:
    worker: { /etc/chrony/conf.d/site.conf: "server ntp.example.com iburst\n" }
  repeatable: [run sudo systemctl restart chrony]
