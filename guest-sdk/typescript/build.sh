# shellcheck shell=sh
# Runs in the module's folder, and leaves $OUT, and in $INPUTS the files that it read.
set -eu

if ! command -v npm >/dev/null || ! node -e 'process.exit(parseInt(process.versions.node) < 18 ? 1 : 0)' 2>/dev/null; then
    echo "Node.js 18 or newer is missing, or its npm: run apt install nodejs npm, or brew install node" >&2
    exit 1
fi

npm_install() {
    npm install --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error "$@" >/dev/null
}

if ! cmp -s "$SDK/package.json" "$TOOLS/installed"; then
    echo "fetching the TypeScript compiler, esbuild and QuickJS, once" >&2
    rm -f "$TOOLS/installed"
    cp "$SDK/package.json" "$TOOLS"
    (cd "$TOOLS" && npm_install --omit=dev --include=optional --no-package-lock)
    cp "$SDK/package.json" "$TOOLS/installed"
fi

# npm says what is wrong with a package.json that can't be read.
if ! node -e 'const it = require("./package.json"); process.exit(it.dependencies || it.devDependencies ? 1 : 0)' 2>/dev/null; then
    npm_install --include=dev
fi

if [ -f tsconfig.json ]; then
    "$TOOLS/node_modules/.bin/tsc" --project . --noEmit
fi
# From there its imports are found.
cp "$SDK/build.mjs" "$TOOLS"
node "$TOOLS/build.mjs" "$SDK" "$OUT" "$INPUTS"
