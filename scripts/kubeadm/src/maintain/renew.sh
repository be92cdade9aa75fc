# shellcheck shell=sh
# One command, so that no cut leaves new certificates with old processes.
kubeadm certs renew all
end_control_plane
