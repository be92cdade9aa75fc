# shellcheck shell=sh
# Runs in the module's folder, and leaves $OUT, and in $INPUTS the files that it read.
set -eu
least=25
advice="install Go 1.$least or newer from https://go.dev/dl"
# Garboard's `make setup` puts one there.
PATH=$PATH:$CACHE/tools/bin
export GOOS=wasip1 GOARCH=wasm CGO_ENABLED=0 GOWORK=off GOCACHE="$TOOLS/build" GOMODCACHE="$TOOLS/modules"

if ! command -v go >/dev/null; then
    echo "go is missing: $advice" >&2
    exit 1
fi
version=$(go env GOVERSION) || version=
minor=$(echo "$version" | sed -n 's/^[^0-9]*1\.\([0-9]*\).*/\1/p')
if [ "${minor:-0}" -lt $least ]; then
    echo "$(command -v go) (${version:-of unknown version}) can't build this module: $advice" >&2
    exit 1
fi

# The bindings' allocator calls into the runtime by name. A vendor folder would hold a stale SDK.
go build -buildmode=c-shared -ldflags='-checklinkname=0 -s -w' -mod=readonly -modcacherw -trimpath -buildvcs=false -o "$OUT" .

# A fetched module never changes, and one that is replaced by a folder may.
# shellcheck disable=SC2016
go list -mod=readonly -deps -f '{{if and .Module (or .Module.Main .Module.Replace)}}{{.Module.GoMod}}
{{$dir := .Dir}}{{range .GoFiles}}{{$dir}}/{{.}}
{{end}}{{range .EmbedFiles}}{{$dir}}/{{.}}
{{end}}{{end}}' . | sed 's/ /\\ /g' >"$INPUTS"
