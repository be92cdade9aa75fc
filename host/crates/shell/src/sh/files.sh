# shellcheck shell=sh
# Looking at files. Paths start with / or ./, so none looks like an option.

read_link() {
	_target=$(readlink "$1" && echo .) || return
	_target=${_target%"$_nl."}
}

# stat_as LINUX-FORMAT BSD-FORMAT ARGUMENT...: call it in a subshell, which it replaces.
stat_as() {
	if [ -n "$_linux" ]; then _option=-c _format=$1; else _option=-f _format=$2; fi
	shift 2
	exec stat "$_option" "$_format" "$@"
}

# Whoever owns a link chooses where it leads, so root follows a user's link only to what that user owns.
may_follow() {
	[ "$_uid" = 0 ] || return 0
	_link_owner=$(stat_as %u:%U %u:%Su "$1")
	case $_link_owner in 0:*) return 0 ;; esac
	[ "$_link_owner" != "$(stat_as %u:%U %u:%Su -L "$1" 2>/dev/null)" ] || return 0
	_link_owner=${_link_owner%:UNKNOWN}
	_cause="$1 is a link to $_target, and user ${_link_owner#*:} owns the link but not its target,"
	_cause="$_cause so root does not follow it; name the target itself, or give the link to root with chown -h"
	return 1
}

# Sets _real to the absolute path without symlinks, or _cause.
resolve() {
	_rest=$1 _real='' _hops=0
	case $_rest in /*) ;; *) _real=${PWD%/} ;; esac
	while [ -n "$_rest" ]; do
		_name=${_rest%%/*}
		case $_rest in */*) _rest=${_rest#*/} ;; *) _rest='' ;; esac
		if [ -d "$_real/" ] && [ ! -x "$_real/" ]; then
			_cause="$_real: Permission denied"
			return 1
		elif [ "$_name" = .. ]; then
			_real=${_real%/*}
		elif [ "${_name:-.}" = . ]; then
			continue
		elif [ -L "$_real/$_name" ]; then
			_hops=$((_hops + 1)) _cause='Too many levels of symbolic links'
			[ "$_hops" -le 40 ] && read_link "$_real/$_name" && may_follow "$_real/$_name" || return
			_rest=$_target/$_rest
			case $_target in /*) _real='' ;; esac
		else
			_real=$_real/$_name
		fi
	done
	_real=${_real:-/}
}

# trace PATH FOLLOW: like resolve, but unless FOLLOW is set it keeps a symlink at the end.
trace() {
	case ${2:+follow}/${1##*/} in
	follow/* | / | /. | /..) resolve "$1" ;;
	*) resolve "${1%/*}/" && _real=${_real%/}/${1##*/} ;;
	esac
}

# check_links PATH FOLLOW: ends the request if root may not go there.
check_links() {
	[ "$_uid" != 0 ] || trace "$1" "$2" || fail failed "$_cause"
}

# describe PATH [-L]: sets _about, or ends the request if the path is missing or out of reach.
describe() {
	if [ ! -e "$1" ] && [ ! -L "$1" ] && [ -d "${1%/*}/" ] && [ -x "${1%/*}/" ]; then
		reply
		exit
	fi
	_about=$(stat_as %s:%f:%u:%g:%U:%G %z:%Xp:%u:%g:%Su:%Sg ${2:+"$2"} "$1" 2>&1) && return
	case ${_about##*: } in 'No such file or directory'* | 'Not a directory'*) reply && exit ;; esac
	fail failed "${_about##*: }"
}

digest() {
	if command -v sha256sum >/dev/null; then exec sha256sum; fi
	exec shasum -a 256
}

# read_text PATH SIZE: sets _text with no process, which pays only for a short file. `read` drops
# NULs, and then the size differs.
read_text() {
	[ "$2" -gt 0 ] && [ "$2" -le 800 ] && [ -r "$1" ] || return
	_text='' _line=''
	while [ "${#_text}" -le "$2" ] && IFS='' read -r _line; do _text=$_text$_line$_nl; done <"$1"
	_text=$_text$_line
	[ "${#_text}" = "$2" ]
}

# look PATH FOLLOW DIGEST CONTENT-LIMIT RESOLVE: the host hashes content that it gets anyway.
look() {
	check_links "$1" "$2"
	describe "$1" "$2"
	_real='' _digest='' _content=''
	[ -z "$5" ] || trace "$1" "$2" || fail failed "$_cause"
	_target=''
	if [ -z "$2" ] && [ -L "$1" ]; then
		read_link "$1" || fail failed 'the symlink could not be read'
	elif [ -f "$1" ] && [ -n "$4" ] && [ "${_about%%:*}" -le "$4" ]; then
		_content=long
		! read_text "$1" "${_about%%:*}" || _content=short
	elif [ -f "$1" ] && [ -n "$3" ]; then
		_digest=$({ digest <"$1"; } 2>&1) || fail failed "${_digest##*: }"
	fi
	lock
	if [ "$_content" = short ]; then
		part content "$_text"
	elif [ -n "$_content" ]; then
		part content ''
		_cause=$(exec head -c $(($4 + 1)) "$1" 2>&1 >&9) || part error "failed ${_cause##*: }"
	fi
	unlock about "$_about" target "$_target" digest "${_digest%% *}" real "$_real"
}

entries() {
	check_links "$1" -L
	[ -d "$1" ] || { describe "$1" -L && fail failed 'Not a directory'; }
	{ [ -r "$1" ] && [ -x "$1" ]; } || fail failed 'Permission denied'
	lock
	part names ''
	for _entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
		if [ -e "$_entry" ] || [ -L "$_entry" ]; then printf '%s/' "${_entry##*/}"; fi
	done >&9
	unlock
}

download() {
	check_links "$1" -L
	describe "$1" -L
	[ -f "$1" ] || fail failed 'it is not a regular file'
	lock
	part stream ''
	_cause=$(exec cat "$1" 2>&1 >&9) || part error "failed ${_cause##*: }"
	unlock about "$_about"
}
