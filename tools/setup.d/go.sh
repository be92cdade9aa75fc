# shellcheck shell=sh disable=SC2154
# Go, for its SDK: from PATH if new enough, else conda-forge, else its makers.

go_version=1.26.3

need_go() {
    if [ -x "$cache/tools/bin/go" ] && [ -x "$cache/tools/bin/gofmt" ]; then return; fi
    if have go && go version | version_at_least 1.25; then
        say "using $(command -v go)"
        go_root=$(go env GOROOT)
    elif from_conda_forge "$cache/tools/go" "go-nocgo=$go_version"; then
        go_root=$cache/tools/go
    else
        find_platform
        url=https://dl.google.com/go/go$go_version.$os-$arch.tar.gz
        download "$url" "$url.sha256"
        go_root=$cache/tools/go
        rm -rf "$go_root"
        mkdir -p "$cache/tools"
        tar -xzf "$scratch/${url##*/}" -C "$cache/tools"
    fi
    for program in go gofmt; do
        link_program "$go_root/bin/$program" "$program" || die "$go_root/bin has no $program"
    done
}
