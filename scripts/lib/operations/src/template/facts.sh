# shellcheck shell=sh
# Prints what facts.rs reads: on each line a word, a space and a text. What a node lacks is left out.
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C

tell() {
    word=$1
    shift
    "$@" 2>/dev/null | while IFS= read -r line || [ -n "$line" ]; do printf '%s %s\n' "$word" "$line"; done
}

tell system uname -s
tell kernel uname -r
tell kernel_version uname -v
tell machine uname -m
tell nodename uname -n
tell fqdn hostname -f
if [ -e /etc/os-release ]; then tell release cat /etc/os-release; else tell release cat /usr/lib/os-release; fi
tell debian cat /etc/debian_version
tell machine_id cat /etc/machine-id
tell vcpus grep -c '^processor' /proc/cpuinfo
tell nproc nproc
tell memory grep -E '^(Mem|Swap)Total:' /proc/meminfo
tell user_id id -un
tell user_uid id -u
tell user_gid id -g
tell user_dir printf '%s' "$HOME"
if [ -d /run/systemd/system ]; then echo 'service_mgr systemd'; elif [ -d /run/openrc ]; then echo 'service_mgr openrc'; fi
tell link ip -o link
tell address ip -o addr
tell route4 ip -4 route show default
tell route6 ip -6 route show default
