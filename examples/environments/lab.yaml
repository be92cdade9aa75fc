# Two machines on one subnet, with the default network.
name: lab
extends: base.yaml
inventory: inventory/lab.env

ssh:
  user: [ops, root] # a fresh machine has only root

workflows:
  - use: builtin:kubeadm
    with: { kubeconfig: { path: lab.kubeconfig } }
