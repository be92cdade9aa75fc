# shellcheck shell=sh
# The shell's life, and how replies are written. Requests are shell text on standard input.
#
# Descriptor 9 is the way back to the host, and 8 a pipe with one token: the right to write to 9.
# Variables start with _ to keep clear of the environment that commands inherit. Every fork and exec
# counts, so functions return values in variables. Whole-line comments are dropped before sending.

_nl='
'

# start MARK-HALF MARK-HALF TEMPORARY-NAME RUN KEY [ROOT-BASE USER-BASE HOME]
start() {
	if ! PATH=/ printf '' 2>/dev/null; then
		echo 'it has no printf of its own, so secrets would show in the list of processes; make it dash, bash or busybox'
		exit
	fi
	exec 9>&1 >/dev/null 2>&1
	_mark=$1$2 _temporary_name=$3 _run=$4 _id=0 _temporary='' _ticker='' _setsid='' _requests=''
	_locale=${LC_ALL-}
	export LC_ALL=C
	identify
	umask 077
	[ -z "${8-}" ] || cd "$8" || cd / || exit
	cd -P . || cd / || exit
	_root_base=${6:-${GARBOARD_NOTES:-/var/lib/garboard}}
	# Where a user can write what other logins must see.
	_shared=/var/tmp
	[ ! -w "$_root_base" ] || _shared=$_root_base
	if [ "$_uid" = 0 ]; then _user_base=${7:-$_root_base}; else find_user_base; fi
	_root_notes=$_root_base/$5 _user_notes=$_user_base/$5
	_notes=$_user_notes
	[ "$_uid" != 0 ] || _notes=$_root_notes
	_entry=${5#*/}
	_pending_end=${_entry%/*}.${_entry#*/}
	_pending=$_shared/garboard-pending.$_uid.$_pending_end
	_path=$PATH:
	while [ -n "$_path" ] && [ -z "$_setsid" ]; do
		case $_path in /*) [ ! -x "${_path%%:*}/setsid" ] || _setsid=${_path%%:*}/setsid ;; esac
		_path=${_path#*:}
	done
	trap finish EXIT
	trap exit HUP TERM PIPE
	make_token || exit
	_entry=''
	[ ! -e "$_pending" ] || _entry=1
	reply uid "$_uid" gid "$_gid" home "$PWD" boot "$_boot" user "$_user_base" root "$_root_base" flagged "$_entry"
}

# A login that can't write a home keeps its notes in a folder that all may write, and goes on using
# them once it has one. Anybody could have made that folder, so _borrowed asks for a check of its owner.
find_user_base() {
	_user_base=${HOME:-$PWD}/.garboard _borrowed=''
	[ ! -d "$_user_base" ] || return 0
	_entry=$_shared/garboard-$_uid
	if is_own "$_entry" || [ ! -d "${_user_base%/*}/" ] || [ ! -w "${_user_base%/*}/" ]; then
		_user_base=$_entry _borrowed=1
	fi
}

# shellcheck disable=SC3067 # Every shell that can be /bin/sh has -O.
is_own() { [ -O "$1" ] && [ ! -L "$1" ]; }

identify() {
	_umask='' _uid='' _gid='' _boot='' _linux='' _session=0
	if [ -r /proc/self/status ]; then
		_linux=1
		while [ -z "$_gid" ] && read -r _key _first _second _; do
			case $_key in Umask:) _umask=$_first ;; Uid:) _uid=$_second ;; Gid:) _gid=$_second ;; esac
		done </proc/self/status
		read -r _boot </proc/sys/kernel/random/boot_id
		inspect $$
	else
		_uid=$(id -u) _gid=$(id -g) _boot=$(sysctl -n kern.bootsessionuuid)
	fi
	_umask=${_umask:-$(umask)} _boot=${_boot:-none} _own_session=$_session
}

# Most shells make a here-document a pipe, which Linux can reopen for writing: no file is needed.
make_token() {
	exec 8<<EOF

EOF
	if [ -p /proc/self/fd/8 ] && [ -w /proc/self/fd/8 ]; then
		exec 8<>/proc/self/fd/8
	else
		make_temporary && mkfifo "$_temporary/token" && exec 8<>"$_temporary/token" && echo >&8
	fi
}

# A private folder for the output of observations. Memory serves when the disk is full.
make_temporary() {
	[ ! -d "$_temporary" ] || return 0
	for _temporary in "${TMPDIR:-/tmp}" /dev/shm /tmp; do
		_temporary=$_temporary/garboard.$_temporary_name
		mkdir "$_temporary" || continue
		echo >"$_temporary/room" && return
		rm -rf "$_temporary"
	done
	_temporary=''
	return 1
}

finish() {
	[ ! -d "$_temporary" ] || rm -rf "$_temporary"
}

# The last request: deletes the given notes, as drop_notes would, and the temporary folder.
leave() {
	holds || set --
	[ "$_uid" != 0 ] || drop_settled
	if [ -e "$_pending" ] && holds && leaves_nothing "$@"; then set -- "$@" "$_pending"; fi
	rm -rf -- "$@" ${_temporary:+"$_temporary"}
	_temporary=''
	reply
	exit
}

# Starts each request's subshell, which must live to give the token back.
begin() {
	_id=$1
	trap '' HUP TERM PIPE
}

# track ID: follows the start of a request's subshell.
track() {
	reap
	_requests="$_requests $1:$!"
}

# Forgets the requests that have ended. One that was killed may have held the token, in the middle of
# a reply. So the shell says so out of turn and ends, with a spare token to let the others end too.
reap() {
	# shellcheck disable=SC2086 # These are numbers.
	set -- $_requests
	_requests=''
	for _entry; do
		# A zombie has no root.
		if [ -e "/proc/${_entry#*:}/root" ] || { [ -z "$_linux" ] && kill -0 "${_entry#*:}"; }; then
			_requests="$_requests $_entry"
			continue
		fi
		wait "${_entry#*:}"
		[ $? -gt 128 ] || continue
		# Twice, since the first may land within another header.
		_id=${_entry%:*}
		part killed '' killed ''
		echo >&8
		exit
	done
}

lock() { read -r _ <&8; }

# part NAME VALUE...: parts of a reply, while it holds the token. More of the last value may follow.
part() { printf "$_mark $_id %s\\n%s" "$@" >&9; }

unlock() {
	part "$@" end ''
	echo >&8
}

reply() {
	lock
	unlock "$@"
}

# Ends the request with an error: its code, and the cause.
fail() {
	reply error "$1 $2"
	exit
}

nap() { sleep "$1" || sleep 1; }

# Sets _now, in hundredths of a second.
clock() {
	if [ -n "$_linux" ] && read -r _now _ </proc/uptime; then
		_now=$((${_now%.*} * 100 + 1${_now#*.} - 100))
	else
		_now=$(date +%s)00
	fi
}

# Sets _state, _parent, _session and _born from /proc/$1/stat.
inspect() {
	read -r _line <"/proc/$1/stat" && parse_stat
}

parse_stat() {
	# shellcheck disable=SC2086 # The fields after the name are numbers.
	set -- ${_line##*) }
	_state=${1-} _parent=${2-} _session=${4-} _born=${20-}
}

# alive PID [SESSION]: its session tells a process from a later one with the same number.
alive() {
	if [ -n "$_linux" ]; then
		inspect "$1" && [ "$_state" != Z ] && [ "${2:-$_session}" = "$_session" ]
	else
		kill -0 "$1"
	fi
}
