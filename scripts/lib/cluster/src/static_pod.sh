# shellcheck shell=sh
# Static pods' containers, with no kubelet, API or crictl. SOCKET is containerd's.
set -eu
runtime() { ctr --address "$SOCKET" --namespace k8s.io "$@"; }

# The processes of the running containers with these names.
processes() {
    for name; do
        shift
        set -- "$@" "labels.\"io.kubernetes.pod.namespace\"==kube-system,labels.\"io.kubernetes.container.name\"==$name"
    done
    ids=$(runtime containers list --quiet "$@")
    tasks=$(runtime tasks list)
    echo "$tasks" | while read -r id process status; do
        case $ids in *"$id"*) [ "$status" != RUNNING ] || echo "$process" ;; esac
    done
}

# Returns once they have ended. A kubelet that runs starts them again.
end_containers() {
    found=$(processes "$@")
    for process in $found; do kill "$process" || :; done
    seconds=0
    for process in $found; do
        while kill -0 "$process" 2>/dev/null; do
            seconds=$((seconds + 1))
            # An API server waits a minute for its watches.
            [ "$seconds" -lt 20 ] || kill -s KILL "$process" || :
            sleep 1
        done
    done
}

# The API server goes before the etcd that it would wait for.
end_control_plane() {
    end_containers kube-apiserver kube-controller-manager kube-scheduler kube-vip
    end_containers etcd
}

has_image() { [ -n "$(runtime images list --quiet "name==$1")" ]; }

# in_image IMAGE FOLDER FOLDER COMMAND... runs the command with those two folders.
in_image() {
    image=$1 first=$2 second=$3
    shift 3
    runtime run --rm --net-host --mount "type=bind,src=$first,dst=$first,options=rbind:rw" \
        --mount "type=bind,src=$second,dst=$second,options=rbind:rw" "$image" "garboard-$$-$(date +%s)" "$@" </dev/null
}
