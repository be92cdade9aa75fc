# shellcheck shell=sh disable=SC2034
# Functions that prepare content in a private folder, and rename it into place.

export LC_ALL=C

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

need() {
    for program; do
        command -v "$program" >/dev/null || fail "the node lacks the program $program; install it first"
    done
}

is_folder() { [ -d "$1" ] && [ ! -L "$1" ]; }

exists() { [ -e "$1" ] || [ -L "$1" ]; }

# enter NAME: goes into a folder of this one, and never through a symlink.
enter() {
    expected=${PWD%/}/$1
    cd -P "./$1" || exit
    [ "$PWD" = "$expected" ] || fail "$expected was moved meanwhile; try again"
}

# stage FOLDER NAME: goes into FOLDER, and sets $staging to a private folder in it that lasts as long as the script.
# Where it can, that path leads through a descriptor, which the owner of FOLDER can't redirect.
stage() {
    umask 022
    cd -P "$1" || exit
    folder=$PWD staging_name=$2
    rm -rf "./$2" && mkdir -m 700 "./$2" || exit
    trap 'cd -P "$folder" && { rm -rf "./$staging_name" 2>/dev/null || remove_read_only; }' EXIT
    trap 'exit 1' HUP INT TERM
    exec 4<.
    enter "$2"
    # shellcheck disable=SC3067 # Every shell that can be /bin/sh has -O.
    [ -O . ] || fail "$PWD was replaced meanwhile; try again"
    exec 3<.
    staging=$PWD
    if [ -d /proc/self/fd/3 ]; then staging=/proc/self/fd/3 folder=/proc/self/fd/4; fi
    cd -P "$folder" || exit
}

remove_read_only() { is_folder "./$staging_name" && chmod -R u+rwX "./$staging_name" && rm -rf "./$staging_name"; }

# check_fit FROM: fails if a folder of FROM would replace anything else in this folder, or the other way round.
check_fit() {
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        name=${entry##*/}
        if ! exists "./$name" || ! exists "$entry"; then
            continue
        elif is_folder "$entry"; then
            is_folder "./$name" || fail "${PWD%/}/$name is a file or a symlink, where a folder should go; remove it first"
            (enter "$name" && check_fit "$entry") || exit
        elif is_folder "./$name"; then
            fail "${PWD%/}/$name is a folder, where a file should go; remove it first"
        fi
    done
}

# merge FROM: moves its content into this folder. A folder that is here already keeps its mode, its owner and its
# other files. A symlink is replaced, and never followed.
merge() {
    for entry in "$1"/*/ "$1"/.[!.]*/ "$1"/..?*/; do
        entry=${entry%/}
        if is_folder "$entry" && is_folder "./${entry##*/}"; then
            (enter "${entry##*/}" && merge "$entry") && rmdir "$entry" || exit
        fi
    done
    find "$1" -mindepth 1 -maxdepth 1 -exec sh -c 'exec mv -f "$@" .' sh {} + 2>/dev/null && return
    # Some versions of uutils move a dead symlink only by itself, and take a symlink to a folder for a folder.
    for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
        exists "$entry" || continue
        name=./${entry##*/}
        if [ -L "$name" ] && [ -d "$name" ]; then rm -f "$name"; fi
        mv -f -T "$entry" "$name" || exit
    done
}

# place FROM OWNER: gives the content its owner, writes it to the disk, and moves it here.
place() {
    check_fit "$1"
    [ -z "$2" ] || chown -R -h -- "$2" "$1" || exit
    sync -f "$1" 2>/dev/null || sync
    merge "$1"
}
