# shellcheck shell=sh
# Changing paths. These functions change $_path, say why on stderr if they can't, and use _mode and _owner.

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
	# A full disk takes no message either.
	[ "$_result" = 0 ] || [ -s "$_spool.err" ] || echo >>"$_spool.err" || _remark=disk-full
	close_note
}

# approach FOLLOW: takes the symlinks out of _path, where that matters. Links in /proc can't be read as text.
approach() {
	[ "$_uid" = 0 ] || { [ -n "$1" ] && [ -L "$_path" ]; } || return 0
	trace "$_path" "$1" || refuse "$_cause" || return
	case $_path in /proc/*) ;; *) _path=$_real ;; esac
}

# Root works from within the folder, so that nobody can put a link in its place after `approach`.
# _whole_path stays as _path was.
enter_parent() {
	_whole_path=$_path
	[ "$_uid" = 0 ] && [ -n "$_linux" ] || return 0
	case $_path in /proc/*) return 0 ;; esac
	cd -P "${_path%/*}/" || return
	[ "${PWD%/}" = "${_path%/*}" ] || refuse 'a folder above it was moved meanwhile; try again' || return
	_path=./${_path##*/}
}

# labelled PROGRAM ARGUMENT...: what mkdir or mv makes gets the label of SELinux's policy, not its folder's.
labelled() {
	_program=$1
	shift
	{ [ -e /sys/fs/selinux/enforce ] && "$_program" -Z "$@" 2>/dev/null; } || "$_program" "$@"
}

# As in a shell, a folder's default ACL overrides the umask.
make_folders() {
	umask 022
	labelled mkdir -p "$@"
	set -- $?
	umask 077
	return "$1"
}

reach_parent() {
	approach "$1" || return
	[ -d "${_path%/*}/" ] || make_folders "${_path%/*}" || return
	enter_parent
}

# Makes a change to the folder's names outlast a power cut. Some file systems can't be asked to.
sync_parent() { sync "${_path%/*}/" 2>/dev/null || true; }

# Writing to a program and changing its owner both clear its capabilities.
save_capabilities() {
	_capabilities=''
	[ "$_uid" = 0 ] && [ -f "$_path" ] && [ -x "$_path" ] || return 0
	_capabilities=$(exec getcap "$_path" 2>/dev/null)
	_capabilities=${_capabilities#"$_path "}
}

restore_capabilities() { [ -z "$_capabilities" ] || setcap "$_capabilities" "$1"; }

# Changing the owner clears the setuid and setgid bits, so the mode comes after it.
apply_attributes() {
	if [ -n "$_owner" ]; then
		if [ -z "$_mode" ] && [ -n "$_linux" ]; then _mode=$(stat -L -c %a "$_path") || return; fi
		save_capabilities
		chown -h -- "$_owner" "$_path" && restore_capabilities "$_path" || return
	fi
	[ -z "$_mode" ] || chmod "$_mode" "$_path"
}

set_attributes() {
	approach -L && enter_parent && apply_attributes || return
	sync "$_path" 2>/dev/null || true
}

make_directory() {
	reach_parent -L || return
	[ -d "$_path" ] || make_folders ${_mode:+-m "$_mode"} "$_path" || return
	apply_attributes && sync_parent
}

make_link() {
	reach_parent '' || return
	[ -L "$_path" ] || [ ! -d "$_path" ] || refuse 'it is a folder; remove it first' || return
	name_draft "${_path%/*}"
	ln -s -- "$1" "$_draft" && { [ -z "$_owner" ] || chown -h -- "$_owner" "$_draft"; } || discard || return
	# Plain mv would move it into the folder that the old link points to. BSD spells -T as -h.
	if [ ! -d "$_path" ]; then
		labelled mv -f "$_draft" "$_path"
	elif [ -z "$_linux" ]; then
		mv -fh "$_draft" "$_path"
	else
		# Some versions of uutils take the old link for a folder even so.
		labelled mv -fT "$_draft" "$_path" 2>/dev/null || { rm -f "$_path" && labelled mv -f "$_draft" "$_path"; }
	fi || discard || return
	sync_parent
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
	approach '' || return
	[ -d "${_path%/*}/" ] || [ "$_uid" != 0 ] || return 0
	enter_parent || return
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
	fi && sync_parent
}
