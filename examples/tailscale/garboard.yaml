# Every node joins the tailnet, and its pods can reach it. wk-1 also opens a NodePort and advertises the Services' range.
name: lab

nodes:
  cp-1: { address: 192.0.2.10, groups: [control-plane] }
  wk-1: { address: 192.0.2.11, groups: [worker] }

secrets:
  tailscale: { env: TS_AUTHKEY } # or { file: tailscale.key }

workflows:
  - use: builtin:tailscale
    with:
      auth_key: { secret: tailscale }
      accept_routes: true
      pod_egress: { pod_cidr: 10.244.0.0/16 }
    overrides:
      wk-1:
        node_ports:
          peers: [100.64.0.7]
          ports:
            - { node_port: 30080, target_port: 8080 }
        subnet_routes: { routes: [10.96.0.0/12] }
