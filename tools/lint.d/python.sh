# shellcheck shell=sh disable=SC2154

lint_python() {
    say ruff
    # A cache below guest-sdk would make cargo build the host again.
    ruff check --no-cache --quiet --extend-exclude tests/released .
    ruff format --no-cache --quiet --exclude tests/released --check .
    pinned=$(sed -n 's/^componentize-py==//p' tools/requirements/guest.txt)
    grep -qxF "version=$pinned" guest-sdk/python/build.sh ||
        die "guest-sdk/python/build.sh must pin componentize-py $pinned, as tools/requirements/guest.txt does"
    say mypy
    # Guests import the bindings that componentize-py makes from the WIT.
    componentize-py --quiet --wit-path wit --world workflow bindings "$scratch/bindings"
    sources -name '*.py' ! -name 'test_*' ! -name '*_test.py' ! -name conftest.py >"$scratch/python"
    # One run for each folder, since every module has an app.py.
    sed 's,/[^/]*$,,' "$scratch/python" | sort -u >"$scratch/folders"
    while read -r folder; do
        grep -x "$folder/[^/]*" "$scratch/python" | tr '\n' '\0' | MYPYPATH=$scratch/bindings:guest-sdk/python \
            xargs -0 mypy --strict --python-version 3.14 --no-error-summary --follow-imports=silent
    done <"$scratch/folders"
    # Stand-ins have their programs' names, and so no ending.
    grep -l '^#!.*python' tests/stand-ins/* | while read -r script; do
        ruff check --quiet "$script"
        ruff format --quiet --check "$script"
        mypy --strict --no-error-summary "$script"
    done
}
