# shellcheck shell=sh disable=SC2154
# Node.js, and the TypeScript SDK's tools for linting. `garboard build` fetches its own.

need_typescript() {
    node_is_usable || need_node
    folder=$cache/tools/typescript
    manifest=guest-sdk/typescript/package.json
    if cmp -s "$manifest" "$folder/installed"; then return; fi
    say "installing in $folder: the packages of $manifest"
    mkdir -p "$folder"
    cp "$manifest" "$folder"
    (cd "$folder" && with_node npm install --include=dev --ignore-scripts --no-package-lock --no-audit --no-fund \
        --loglevel=error >/dev/null)
    cp "$manifest" "$folder/installed"
}

with_node() { env PATH="$cache/tools/bin:$PATH" "$@"; }

node_is_usable() {
    with_node sh -c 'command -v npm >/dev/null && node --version' 2>/dev/null | version_at_least 18.0
}

# Debian's npm brings some 400 packages with it, so conda-forge comes first.
need_node() {
    if from_conda_forge "$cache/tools/nodejs" nodejs=22; then
        link_program "$cache/tools/nodejs/bin/node" node
        link_program "$cache/tools/nodejs/bin/npm" npm
    else
        need_packages node=nodejs npm
    fi
    node_is_usable || die "put Node.js 18 or newer on PATH, with npm, or install micromamba; then try again"
}
