name: a node that doesn't answer fails its step, and no later step starts
use: builtin:steps
with:
  steps:
    - { name: motd, file: { path: /etc/motd, content: hello } }
    - { name: later, run: reboot }
nodes:
  wk-1: {}
  wk-2: { unreachable: true }
expect:
  failure: { code: unreachable, stage: motd, node: wk-2 }
  files:
    wk-2: { /etc/motd: { absent: true } }
