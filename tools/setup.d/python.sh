# shellcheck shell=sh disable=SC2154
# Python's virtual environments.

# What building and linting a Python module need.
need_python() {
    need_venv venv guest 3.10
    need_venv venv lint 3.10
    mkdir -p "$cache/tools/bin"
    ln -sf "$cache/venv/bin/componentize-py" "$cache/tools/bin/componentize-py"
}

# need_venv FOLDER REQUIREMENTS LEAST_VERSION. A copy of the requirements marks them as installed.
need_venv() {
    venv=$cache/$1
    requirements=tools/requirements/$2.txt
    if [ ! -x "$venv/bin/python" ] || [ ! -x "$venv/bin/pip" ]; then
        find_python "$3"
        say "making a Python environment in $venv"
        "$python" -m venv --clear "$venv"
    fi
    if cmp -s "$requirements" "$venv/$2.installed"; then return; fi
    say "installing in $venv: $(xargs <"$requirements")"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$requirements"
    cp "$requirements" "$venv/$2.installed"
}

# Sets $python to one that is at least this version, and can make environments.
find_python() {
    python_among "$1" python3 python3.14 python3.13 "$cache/tools/python/bin/python" && return
    if from_conda_forge "$cache/tools/python" python=3.13; then
        python_among "$1" "$cache/tools/python/bin/python" && return
    fi
    if apt-cache policy python3 2>/dev/null | grep Candidate | version_at_least "$1" || ! have python3; then
        install_packages '' python3-venv
        python_among "$1" /usr/bin/python3 && return
    fi
    die "put Python $1 or newer on PATH, with its venv module, or install micromamba; then try again"
}

python_among() {
    least=$1
    shift
    for python; do
        if "$python" -c 'import ensurepip, sys; print(sys.version)' 2>/dev/null | version_at_least "$least"; then
            return
        fi
    done
    return 1
}
