# shellcheck shell=sh
# The arguments are paths below /proc/sys.
for path; do
    if value=$(cat "/proc/sys/$path" 2>/dev/null); then printf 'sysctl %s %s\n' "$path" "$value"; fi
done
