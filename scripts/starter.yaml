# `garboard inventory` lists the nodes, `garboard plan` previews, and `garboard apply` builds.
# For completion in an editor: garboard schema > garboard.schema.json
name: ${name}

inventory: ${inventory:-hosts.ini}

ssh: # what isn't set comes from ~/.ssh/config
  user: ${SSH_USER+SSH_USER_CANDIDATES:-ops} # needs sudo
  key: ${SSH_KEY_PATH:-~/.ssh/id_ed25519}

workflows:
  - use: builtin:kubeadm # `garboard inspect builtin:kubeadm` lists its settings
    with:
      version: ${kube_version:=1.37.1} # for a cluster that exists, the version that it runs
      first_control_plane: ${PRIMARY_CONTROL_PLANE:-cp-1}
      preflight: { any_os: true }${?FLAKE_DIR}
      packages: existing${?FLAKE_DIR}
  - { use: "builtin:nixos", replaces: kubeadm/prepare, with: { flake: ${FLAKE_DIR:-./nixos} } }
