# shellcheck shell=sh
# Runs in the module's folder, and leaves $OUT, and in $INPUTS the files that it read.
set -eu
version=0.25.1
venv=$TOOLS/venv
packages=$PWD/.build/packages
log=$OUT.log

run_pip() {
    if ! "$venv/bin/python" -c 'import pip' 2>/dev/null; then
        if ! python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
            echo "Python 3.10 or newer, with its venv module, is missing: run" \
                "apt install python3-venv, dnf install python3 or brew install python" >&2
            exit 1
        fi
        python3 -m venv --clear "$venv"
    fi
    "$venv/bin/python" -m pip --quiet --disable-pip-version-check "$@"
}

is_pinned() { [ "$("$1" --version 2>/dev/null)" = "componentize-py $version" ]; }

compiler=componentize-py
if ! is_pinned "$compiler"; then
    compiler=$venv/bin/componentize-py
    if ! is_pinned "$compiler"; then
        echo "fetching componentize-py $version" >&2
        run_pip install --force-reinstall "componentize-py==$version"
    fi
fi

# The requirements that are folders or files of this machine, which may change while their lines don't.
local_packages=$(sed -En 's|^([^#]*@ *file://)?([./][^#]*[^#[:space:]]).*|\2|p' requirements.txt 2>/dev/null) || true

if [ -n "$local_packages" ] || ! cmp -s requirements.txt "$packages/installed"; then
    rm -rf "$packages"
    mkdir -p "$packages/lib/site-packages"
    if [ -f requirements.txt ]; then
        echo "fetching the packages of requirements.txt" >&2
        run_pip install --no-compile --target "$packages/lib/site-packages" --requirement requirements.txt
        cp requirements.txt "$packages/installed"
    fi
fi

# A module imports these two only if its source names them, so that `inspect` shows whether it can use them.
wit=$PWD/.build/wit
rm -rf "$wit"
cp -R "$SDK/wit" "$wit"
import_if_named() {
    if [ -z "$(find . "$packages" -name '.?*' -prune -o -name '*.py' ! -type d -exec grep -lwE "$2" {} +)" ]; then
        world=$(sed "/import $1;/d" "$wit/world.wit")
        printf '%s\n' "$world" >"$wit/world.wit"
    fi
}
import_if_named reveal reveal
import_if_named operations 'ops|operations?|Call'

# The compiler sees these three folders as /0, /1 and /2. Without VIRTUAL_ENV it would take this machine's packages.
if ! VIRTUAL_ENV=$packages RUST_BACKTRACE=0 "$compiler" --quiet --wit-path "$wit" --world workflow \
    componentize --python-path "$SDK" --python-path . --output "$OUT" garboard_entry >"$log" 2>&1; then
    # garboard_entry.py marks the lines that are about the module's own code.
    if grep -q '^module| ' "$log"; then sed -n 's/^module| //p' "$log" >&2; else cat "$log" >&2; fi
    exit 1
fi

# Python imports a file whether or not .gitignore names it.
{
    find . -name '.?*' -prune -o -name '*.py' -type f -print
    printf '%s\n' "$local_packages" | while IFS= read -r package; do
        [ ! -e "$package" ] || find -H "$package" \( -name '.[!.]*' -o -name build -o -name '*.egg-info' \
            -o -name __pycache__ \) -prune -o -type f -print
    done
} | sed 's/ /\\ /g' >"$INPUTS"
