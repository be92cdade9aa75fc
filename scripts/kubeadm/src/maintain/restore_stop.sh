# shellcheck shell=sh
systemctl stop kubelet
end_control_plane
