# shellcheck shell=sh
# Writing a file: its content goes to a draft, which is renamed over it. Where that would change more
# than the content, or can't be done, _in_place is set and rewrites.sh takes the draft over.
#
# The draft is open as descriptor 3. Programs reach it by $_handle, which nobody can redirect.

# name_draft FOLDER: sets _draft. Also deletes the drafts that earlier runs on this node left there.
name_draft() {
	if [ -z "$_umask_works" ]; then
		for _draft in "$1/$_draft_prefix".*; do
			case ${_draft##*/} in "$_draft_prefix.$_run".* | *'*') ;; *) rm -rf "$_draft" 2>/dev/null ;; esac
		done
	fi
	_draft=$1/$_draft_prefix.$_run.$_temporary_name.$_id _hideout=''
}

# open_draft UMASK
open_draft() {
	_handle=$_draft
	[ -z "$_linux" ] || _handle=/proc/self/fd/3
	umask "$1"
	set -C
	command exec 3>"$_draft" || _draft=''
	set +C
	umask 077
	[ -n "$_draft" ]
}

# Starts the draft again in a private folder, for one that would be more open for a while than in the end.
hide_draft() {
	rm -f "$_draft" && _hideout=$(mktemp -d "$_draft.XXXXXX") || return
	_draft=$_hideout/draft
	open_draft 077
}

discard() {
	[ -z "$_draft" ] || rm -f "$_draft"
	[ -z "$_hideout" ] || rmdir "$_hideout"
	_draft='' _hideout=''
	return 1
}

draft() {
	_draft='' _hideout='' _in_place='' _old_mode='' _has_mode='' _is_link=''
	[ ! -L "$_path" ] || _umask_works='' _is_link=1
	reach_parent -L || return
	if [ ! -e "$_path" ]; then
		draft_new_file
	elif [ ! -f "$_path" ]; then
		refuse 'it is not a regular file'
	elif ! draft_replacement 2>/dev/null; then
		discard
		_in_place=1
		name_draft "$_notes"
		open_draft 077
	fi
}

# The umask gives a plain mode with no chmod, unless the folder has a default ACL. The host remembers
# where one check has shown none. With no mode asked for, such an ACL decides, as it does in a shell.
draft_new_file() {
	case $_owner in
	"$_uid") _owner='' ;;
	"$_uid:$_gid" | ":$_gid") [ -z "$_linux" ] || [ -g "${_path%/*}/" ] || _owner='' ;;
	esac
	case $_mode/$_owner in
	/*) _first_mode=644 _has_mode=1 ;;
	00[46][046][046]/) _first_mode=${_mode#00} _has_mode=1 ;;
	*) _first_mode=600 _umask_works='' ;;
	esac
	name_draft "${_path%/*}"
	open_draft "$((777 - _first_mode))" || return
	if [ -n "$_mode" ] && [ -z "$_umask_works" ] && [ "$(stat_as %a %Lp "$_draft")" != "$_first_mode" ]; then
		_has_mode=''
		hide_draft || return
	elif [ -n "$_has_mode" ] && [ -z "$_is_link" ]; then
		_remark=umask-works
	fi
	[ -z "$_owner" ] || chown -- "$_owner" "$_handle"
}

# Fails if the file must be rewritten in place.
draft_replacement() {
	name_draft "${_path%/*}"
	# Only a default ACL makes this draft readable.
	[ -z "$_linux" ] || open_draft 577
	[ -n "$_linux" ] || _draft=''
	# shellcheck disable=SC2046 # These are numbers.
	set -- $(stat_as '%h %i %a %u:%g' '%l %i %Mp%Lp %u:%g' "$_path" ${_draft:+"$_draft"})
	_inode=$2 _old_mode=0$3
	_mode=${_mode:-$_old_mode} _owner=${_owner:-$4}
	[ "$1" = 1 ] && [ -n "$_draft" ] || return
	if [ "$7" != 200 ] || [ $((_mode)) != $((_old_mode)) ]; then hide_draft || return; fi
	[ "$7" = 200 ] || setfacl -b "$_draft" || return
	[ "$_owner" = "$8" ] || chown -- "$_owner" "$_handle"
}

list_extended_attributes() {
	_listing=$(exec getfattr --absolute-names -d -m - -e hex "$1") && _listing=${_listing#*"$_nl"}
}

# Gives the full draft the file's ACL, label, capabilities and other attributes. Fails if it may lack one.
# Only GNU's cp both copies them all and says when it can't.
copy_attributes() {
	case $(exec cp --version) in
	*'GNU coreutils'*)
		cp --attributes-only --preserve=mode,xattr "$_path" "$_handle" || return
		[ $((_mode)) != $((_old_mode)) ] || [ $((_mode & 07000)) != 0 ] || _has_mode=1
		;;
	*)
		list_extended_attributes "$_path" && _old_listing=$_listing && list_extended_attributes "$_handle" &&
			[ "$_listing" = "$_old_listing" ] || is_in_use || return
		save_capabilities
		restore_capabilities "$_draft" || return
		;;
	esac
	[ -n "$_has_mode" ] || chmod "$_mode" "$_handle" || return
	_has_mode=1
	_listing=$(exec lsattr "$_path" "$_draft") || return 0
	_old_listing=${_listing%% *} _listing=${_listing#*"$_path$_nl"}
	[ "$_old_listing" = "${_listing%% *}" ] || is_running
}

# Writing clears the setuid and setgid bits and capabilities, so they come last.
commit() {
	[ -z "$_old_mode" ] || [ -n "$_in_place" ] || copy_attributes 2>/dev/null || _in_place=1
	if [ -n "$_in_place" ]; then
		rewrite || discard
		return
	fi
	[ -n "$_has_mode" ] || chmod "$_mode" "$_handle" || discard || return
	if [ -r "$_handle" ]; then sync "$_handle"; else sync; fi || discard || return
	# A program can't be started while it is open for writing, so the draft stays open only for reading.
	if [ -r "$_handle" ]; then exec 3<"$_handle"; else exec 3>&-; fi
	if [ -z "$_old_mode" ]; then
		labelled mv -f "$_draft" "$_path"
	else
		# A mount point can't be renamed over.
		mv -f "$_draft" "$_path" 2>/dev/null || rewrite
	fi || discard || return
	_draft=''
	discard
	sync_parent
}

write_file() {
	draft || discard || return
	feed >&3 2>/dev/null || refuse 'the content could not be written; is the disk full?' || discard || return
	commit
}

# upload READY-ID SIZE READER NAME KIND LABEL: has the shell to itself, and reads the content from its
# input. Only a whole draft becomes a noted change, so that no run ever waits for a stalled transfer.
upload() {
	_draft='' _hideout=''
	trap 'discard; finish' EXIT
	holds || fail stopped ''
	prepare
	make_temporary || no_room
	draft 2>"$_temporary/cause" || discard || fail failed "$(cat "$_temporary/cause")"
	_own_id=$_id _id=$1
	reply
	_id=$_own_id
	if [ "$3" = head ]; then
		_cause=$(exec head -c "$2" 2>&1 >&3)
	else
		_cause=$(exec cat 2>&1 >&3)
	fi || { discard || fail failed "${_cause##*: }"; }
	_size=$(stat_as %s %z "$_draft")
	[ "$_size" = "$2" ] || discard || fail failed "only $_size of its $2 bytes arrived"
	edit "$4" "$5" "$6" commit
}
