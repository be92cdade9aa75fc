# One control plane and two workers, on Debian or Ubuntu. Put in your own addresses and user, then:
#
#   garboard plan
#   garboard apply
#   kubectl --kubeconfig kubeconfig get nodes
name: lab

nodes:
  cp-1: { address: 192.0.2.10, groups: [control-plane] }
  wk-1: { address: 192.0.2.11, groups: [worker], labels: { disk: ssd } }
  wk-2: { address: 192.0.2.12, groups: [worker] }

ssh:
  user: ops # needs sudo

workflows:
  - use: builtin:kubeadm
    with:
      version: 1.37.1 # all the rest is optional

      # The default; it needs UDP port 8472 between the nodes. For NetworkPolicies: cilium
      cni: vxlan

      kubeconfig:
        users: [ops] # also in ~ops/.kube/config on the control plane

      addons:
        - name: apps
          objects:
            - { apiVersion: v1, kind: Namespace, metadata: { name: apps } }
