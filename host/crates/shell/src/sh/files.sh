# shellcheck shell=sh
# Looking at files and changing them. Paths start with / or ./, so none looks like an option.

read_link() {
	_target=$(readlink "$1" && echo .) || return
	_target=${_target%"$_nl."}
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
			[ "$_hops" -le 40 ] && read_link "$_real/$_name" || return
			_rest=$_target/$_rest
			case $_target in /*) _real='' ;; esac
		else
			_real=$_real/$_name
		fi
	done
	_real=${_real:-/}
}

# Like resolve, but keeps a symlink at the end.
resolve_parent() {
	case ${1##*/} in
	'' | . | ..) resolve "$1" ;;
	*) resolve "${1%/*}/" && _real=${_real%/}/${1##*/} ;;
	esac
}

# describe PATH [-L]: sets _about, or ends the request if the path is missing or out of reach.
describe() {
	if [ ! -e "$1" ] && [ ! -L "$1" ] && [ -d "${1%/*}/" ] && [ -x "${1%/*}/" ]; then
		reply
		exit
	fi
	if [ -n "$_linux" ]; then
		_about=$(exec stat ${2:+"$2"} -c '%s:%f:%u:%g:%U:%G' "$1" 2>&1) && return
	else
		_about=$(exec stat ${2:+"$2"} -f '%z:%Xp:%u:%g:%Su:%Sg' "$1" 2>&1) && return
	fi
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
	describe "$1" "$2"
	_target='' _real='' _digest='' _content=''
	if [ -n "$5" ]; then
		if [ -n "$2" ]; then resolve "$1"; else resolve_parent "$1"; fi || fail failed "$_cause"
	fi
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
	describe "$1" -L
	[ -f "$1" ] || fail failed 'it is not a regular file'
	lock
	part stream ''
	_cause=$(exec cat "$1" 2>&1 >&9) || part error "failed ${_cause##*: }"
	unlock about "$_about"
}

# The functions below change $_path, say why on stderr if they can't, and use _mode and _owner.

refuse() {
	printf '%s\n' "$1" >&2
	return 1
}

# edit NAME KIND LABEL FUNCTION [ARGUMENT]
edit() {
	open_note "$1" "$2" "$3"
	shift 3
	"$@" 2>>"$_spool.err"
	_result=$?
	close_note
}

make_parent() {
	[ -d "${_path%/*}/" ] || (umask 022 && exec mkdir -p "${_path%/*}")
}

follow() {
	[ -L "$_path" ] || return 0
	resolve "$_path" || refuse "$_cause" || return
	_path=$_real
}

# Opens $_draft beside the file as descriptor 3, with its final owner and mode while it is empty.
draft() {
	_named=$_path
	follow || return
	[ ! -e "$_path" ] || [ -f "$_path" ] || refuse 'it is not a regular file' || return
	make_parent || return
	_chown=$_owner _by_umask=''
	case $_owner in
	"$_uid") _chown='' ;;
	"$_uid:$_gid" | ":$_gid") [ -z "$_linux" ] || [ -g "${_path%/*}/" ] || _chown='' ;;
	esac
	if [ -z "$_chown" ] && [ -n "$_linux" ] && [ "$_named" = "$_path" ]; then
		case $_mode in 00[46][046][046]) _by_umask=1 && umask "$((777 - ${_mode#00}))" ;; esac
	fi
	set -C
	command exec 3>"${_path%/*}/.garboard.$_temporary_name.$_id" || return
	set +C
	umask 077
	_draft=${_path%/*}/.garboard.$_temporary_name.$_id
	[ -z "$_chown" ] || chown -- "$_chown" "$_draft" || return
	# A folder's default ACL overrides the umask. The host remembers where one check has shown none.
	if [ -n "$_by_umask" ] && { [ -n "$_umask_works" ] || [ "00$(stat -c %a "$_draft")" = "$_mode" ]; }; then
		_remark=umask-works
	else
		chmod "$_mode" "$_draft"
	fi
}

# Writing clears the setuid and setgid bits. Only a replacement pays for a sync: there, a power cut
# could leave neither the old content nor the new.
commit() {
	exec 3>&-
	case $_mode in 00*) ;; *) chmod "$_mode" "$_draft" || discard || return ;; esac
	[ ! -s "$_path" ] || [ ! -r "$_draft" ] || sync "$_draft" || discard || return
	mv -f "$_draft" "$_path" || discard || return
	_draft=''
}

discard() {
	[ -z "$_draft" ] || rm -f "$_draft"
	return 1
}

write_file() {
	_draft=''
	draft || discard || return
	feed >&3 || refuse 'the content could not be written; is the disk full?' || discard || return
	commit
}

# upload READY-ID SIZE READER NAME KIND LABEL: has the shell to itself, and reads the content from its
# input. Only a whole draft becomes a noted change, so that no run ever waits for a stalled transfer.
upload() {
	_draft=''
	trap 'discard; finish' EXIT
	holds || fail stopped ''
	make_temporary || no_room
	draft 2>"$_temporary/cause" || fail failed "$(cat "$_temporary/cause")"
	_own_id=$_id _id=$1
	reply
	_id=$_own_id
	if [ "$3" = head ]; then
		_cause=$(exec head -c "$2" 2>&1 >&3)
	else
		_cause=$(exec cat 2>&1 >&3)
	fi || { discard || fail failed "${_cause##*: }"; }
	_size=$(if [ -n "$_linux" ]; then stat -c %s "$_draft"; else stat -f %z "$_draft"; fi)
	[ "$_size" = "$2" ] || discard || fail failed "only $_size of its $2 bytes arrived"
	edit "$4" "$5" "$6" commit
}

# Changing the owner clears the setuid and setgid bits, so the mode comes after it.
set_attributes() {
	if [ -n "$_owner" ]; then
		if [ -z "$_mode" ] && [ -n "$_linux" ]; then _mode=$(stat -L -c %a "$_path") || return; fi
		chown -- "$_owner" "$_path" || return
	fi
	[ -z "$_mode" ] || chmod "$_mode" "$_path"
}

make_directory() {
	follow || return
	if [ ! -d "$_path" ]; then
		make_parent && mkdir -m "${_mode:-755}" "$_path" || [ -d "$_path" ] || return
	fi
	set_attributes
}

make_link() {
	[ -L "$_path" ] || [ ! -d "$_path" ] || refuse 'it is a folder; remove it first' || return
	make_parent || return
	_draft=${_path%/*}/.garboard.$_temporary_name.$_id
	ln -s -- "$1" "$_draft" && { [ -z "$_owner" ] || chown -h -- "$_owner" "$_draft"; } || discard || return
	# Plain mv would move it into the folder that the old link points to. BSD spells -T as -h.
	if [ ! -d "$_path" ]; then
		mv -f "$_draft" "$_path"
	else
		mv -fT "$_draft" "$_path" 2>/dev/null || mv -fh "$_draft" "$_path"
	fi || discard
}

# Sets _escaped to the path as /proc/self/mountinfo spells it.
escape_mount() {
	_rest=$1 _escaped=''
	while [ -n "$_rest" ]; do
		case $_rest in
		' '*) _escaped=$_escaped'\040' ;;
		'	'*) _escaped=$_escaped'\011' ;;
		"$_nl"*) _escaped=$_escaped'\012' ;;
		\\*) _escaped=$_escaped'\134' ;;
		*) _escaped=$_escaped${_rest%"${_rest#?}"} ;;
		esac
		_rest=${_rest#?}
	done
}

# The mount table is asked because `rm --one-file-system` walks into bind mounts.
remove() {
	if [ -L "$_path" ] || [ ! -d "$_path" ]; then
		rm -f "$_path"
	elif [ -z "$1" ]; then
		rmdir "$_path"
	elif [ -z "$_linux" ]; then
		rm -rfx "$_path"
	else
		resolve "$_path" || refuse "$_cause" || return
		escape_mount "${_real%/}/"
		while read -r _ _ _ _ _mount _; do
			case ${_mount%/}/ in "$_escaped"*) refuse "$_mount is a mount point; unmount it first" || return ;; esac
		done </proc/self/mountinfo && rm -rf "$_path"
	fi
}
