# shellcheck shell=sh
end_control_plane
systemctl restart containerd kubelet
