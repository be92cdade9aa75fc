# shellcheck shell=sh
set -e
server=$1
shift
for file; do
    cluster=$(kubectl --kubeconfig "$file" config view -o 'jsonpath={.clusters[0].name}')
    kubectl --kubeconfig "$file" config set-cluster "$cluster" --server "$server"
done
