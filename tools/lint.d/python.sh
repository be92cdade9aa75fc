# shellcheck shell=sh disable=SC2154

lint_python() {
    say ruff
    ruff check --quiet .
    ruff format --quiet --check .
    say mypy
    # Guests import the bindings that componentize-py makes from the WIT.
    componentize-py --quiet --wit-path wit --world workflow bindings "$scratch/bindings"
    sources -name '*.py' ! -name 'test_*' ! -name '*_test.py' ! -name conftest.py >"$scratch/python"
    while read -r file; do
        MYPYPATH=$scratch/bindings mypy --strict --no-error-summary --follow-imports=silent "$file"
    done <"$scratch/python"
}
