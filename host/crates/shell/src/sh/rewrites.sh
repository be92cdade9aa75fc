# shellcheck shell=sh
# Writing into the file itself. That is not atomic, so the content is first kept beside the change's note,
# in $_spool.new. While $_spool.target says where it goes, the next run finishes an interrupted write.

# As with a rename, a file's owner needs no write permission. The caller puts the mode back.
make_writable() {
	[ -w "$_path" ] || [ ! -O "$_path" ] || chmod u+w "$_path" 2>/dev/null
	_cause=$({ true >>"$_path"; } 2>&1) || refuse "${_cause##*: }"
}

# Whether the file is a running program, which only a rename can replace.
is_running() {
	[ -x "$_path" ] || return
	_was_writable=1
	[ -w "$_path" ] || _was_writable=''
	make_writable
	[ -n "$_was_writable" ] || chmod u-w "$_path"
	case $_cause in *[Bb]usy*) return 0 ;; esac
	return 1
}

# The kernel doesn't guard a loaded library or a script that a shell is reading, which a write would crash.
is_in_use() {
	! is_running || return 0
	resolve "$_path" && printf '%s\n' /proc/[0-9]*/maps | xargs grep -lsF -e " $_real" | grep -q . && return
	[ -x "$_path" ] || [ "$(exec head -c 2 "$_path")" = '#!' ] || return
	# shellcheck disable=SC3013 # Every shell that can be /bin/sh has -ef.
	for _entry in /proc/[0-9]*/fd/*; do [ ! "$_entry" -ef "$_path" ] || return 0; done
	return 1
}

# match_attributes MODE: only what differs is set, since the file may be somebody else's.
match_attributes() {
	# shellcheck disable=SC2046 # These are numbers.
	set -- "$1" $(stat_as '%a %u:%g' '%Mp%Lp %u:%g' -L "$_path")
	[ "$_owner" = "$3" ] || chown -- "$_owner" "$_path" || return
	if [ "$_owner" != "$3" ] || [ $(($1)) != $((0$2)) ]; then chmod "$(printf %05o $(($1)))" "$_path"; fi
}

# Fails unless the file is still the one that was meant. From then on, nobody can redirect $_path.
hold_file() {
	[ -f "$_path" ] && command exec 4<"$_path" || return
	[ -z "$_linux" ] || _path=/proc/self/fd/4
	[ "$(stat_as %i %i -L "$_path")" = "$_inode" ] || refuse 'it was replaced meanwhile; try again'
}

cut_to() { _cause=$(exec dd if=/dev/null of="$_path" bs=1 seek="$1" 2>&1) || refuse "$_cause"; }

# The file grows first, so that a full disk leaves it as it was. It is never empty in between.
overwrite() {
	_old_size=$(stat_as %s %z -L "$_path") && _new_size=$(stat_as %s %z "$_spool.new") || return
	match_attributes $((_mode & _old_mode)) && make_writable || return
	if [ "$_new_size" -gt "$_old_size" ]; then
		_cause=$(tail -c "+$((_old_size + 1))" "$_spool.new" 2>/dev/null | cat 2>&1 >>"$_path") || {
			refuse "${_cause##*: }"
			cut_to "$_old_size"
			return 1
		}
	fi
	cat "$_spool.new" 1<>"$_path" || return
	[ "$_new_size" -ge "$_old_size" ] || cut_to "$_new_size"
}

complete_rewrite() {
	if overwrite; then
		match_attributes "$_mode" && restore_capabilities "$_whole_path" && sync "$_path"
	else
		match_attributes "$_old_mode" 2>/dev/null && restore_capabilities "$_whole_path"
		false
	fi
}

# Puts the draft's content into the file.
rewrite() {
	# A file of /proc or /sys, which have no blocks, takes its value in one write and stores nothing.
	if [ -n "$_linux" ] && [ "$(exec stat -f -c %b "$_path")" = 0 ] && [ "${_draft%/*}" = "$_notes" ] &&
		[ "$(exec stat -c %b "$_path")" = 0 ]; then
		make_writable && cat "$_draft" >"$_path" && match_attributes "$_mode" && ! discard
		return
	fi
	save_capabilities
	hold_file || return
	if [ "${_draft%/*}" = "$_notes" ]; then
		mv "$_draft" "$_spool.new"
	else
		chmod u+r "$_handle" && cat "$_handle" >"$_spool.new"
	fi && ! discard && sync "$_spool.new" &&
		printf '%s\n' "$_inode $_old_mode $_mode" "$_owner" "$_capabilities" "$_whole_path." >"$_spool.target" &&
		sync "$_spool.target" "$_note" "$_notes" && complete_rewrite
	set -- $?
	end_rewrite
	return "$1"
}

end_rewrite() {
	exec 4<&-
	rm -f "$_spool.target" "$_spool.new"
	sync "$_notes"
}

# For a change whose end is unknown: if it was a rewrite, finishes it, and gives it its result.
finish_rewrite() {
	[ "$_result" = unknown ] && [ -s "$_spool.target" ] && [ -e "$_spool.new" ] && holds || return
	{ read -r _inode _old_mode _mode && read -r _owner && read -r _capabilities && _path=$(cat); } <"$_spool.target"
	case $_path in *.) _path=${_path%.} ;; *) return 1 ;; esac
	approach -L && enter_parent && hold_file && complete_rewrite || return
	end_rewrite
	_result=0
	echo 0 >>"$_note"
}
