all:
  children:
    kube_node:
      hosts:
        wk-1: { ansible_host: 192.0.2.21, node_labels: { disk: ssd }, ansible_ssh_common_args: -J bastion.example.com }
