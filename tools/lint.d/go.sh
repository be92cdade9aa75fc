# shellcheck shell=sh disable=SC2154

# go vet needs the bindings, which only garboard makes, so tests/e2e/go_sdk.rs runs it.
lint_go() {
    say gofmt
    sources -name '*.go' | xargs gofmt -s -d >"$scratch/gofmt" || [ -s "$scratch/gofmt" ]
    [ ! -s "$scratch/gofmt" ] || die "run gofmt -s -w to make these changes:
$(cat "$scratch/gofmt")"
}
