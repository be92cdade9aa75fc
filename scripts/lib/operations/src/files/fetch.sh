# shellcheck shell=sh
# Functions that fetch $URL or $SECRET_URL, and check the result against $SHA256.

# fetch FILE. The shell's own printf hands over the URL, so that no program has a secret in its arguments.
fetch() {
    url=${SECRET_URL:-$URL}
    case $url in
        *[[:space:]\"\\]*) fail 'the URL holds white space, a quote or a backslash; write a space as %20, and so on' ;;
        http://* | https://*) ;;
        *) fail 'the URL does not start with http:// or https://' ;;
    esac
    if command -v curl >/dev/null; then
        printf 'url = "%s"\n' "$url" |
            curl --config - --globoff --fail --silent --show-error --location --proto =http,https \
                --connect-timeout 30 --speed-limit 1 --speed-time 60 --retry 2 --output "$1"
    elif ! command -v wget >/dev/null; then
        fail 'the node has neither curl nor wget; install one first'
    elif wget --version >/dev/null 2>&1; then
        printf '%s\n' "$url" | wget -T 60 -t 3 -O "$1" -i - 2>"$1.log" || show_cause "$1.log"
    elif [ -z "${SECRET_URL-}" ]; then
        # Some builds of BusyBox crash on -T.
        wget -q -O "$1" "$url"
    else
        fail "BusyBox's wget takes a URL only as an argument, where every user could see it; install curl first"
    fi || fail 'the download failed, and nothing was replaced'
}

# show_cause LOG: of wget's failure. Other lines of its log have the URL, or a part of it.
show_cause() {
    grep -E 'ERROR|failed|unable' "$1" | grep -v :// | tail -n 1 >&2
    return 1
}

# verify FILE
verify() {
    found=$(sha256sum <"$1") || exit
    [ "${found%% *}" = "$SHA256" ] ||
        fail "what arrived has the SHA-256 ${found%% *}, not $SHA256, so nothing was replaced"
}
