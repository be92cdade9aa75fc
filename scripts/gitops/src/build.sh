# shellcheck shell=sh disable=SC2154 # it follows git.sh
# Prints the objects of the folder $3 on the branch $2, as the root Kustomization $4 would build them.
fetch "$2"
mkdir "$work/tree"
git --work-tree="$work/tree" checkout -q FETCH_HEAD -- .
cat >"$work/root.yaml" <<END
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: { name: "$4", namespace: "$4" }
END
flux build kustomization "$4" --namespace "$4" --dry-run --path "$work/tree/$3" --kustomization-file "$work/root.yaml"
