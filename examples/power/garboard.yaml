# Before an outage: garboard run shutdown. Once the machines are on again: garboard run startup.
name: lab

nodes:
  cp-1: { address: 192.0.2.10, groups: [control-plane] }
  wk-1: { address: 192.0.2.11, groups: [worker] }
  wk-2: { address: 192.0.2.12, groups: [worker] }

ssh:
  user: ops # needs sudo

workflows:
  - use: builtin:power
    with:
      mode: power-off
      probes:
        urls:
          - https://app.example.com/healthz
          - https://git.example.com
    overrides:
      wk-2: { mode: stop } # nobody is there to switch it on
