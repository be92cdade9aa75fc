# shellcheck shell=sh
# Claims, the notes of changes, and follow-ups. docs/nodes.md has the format.
#
# A change writes its note and then reads the claim; a run writes the claim and then lists the notes.
# So either the change is refused or the run sees it, with no lock between the two.

no_room() { fail failed "writing in $_notes failed; free some space there, or check its permissions"; }

# A note is only as durable as the folders above it.
make_notes() {
	[ ! -d "$_notes" ] || return 0
	if [ "$_uid" = 0 ]; then
		umask 022
		mkdir -p "$_notes" && { [ -z "$_base_existed" ] || chmod a+x "$_root_base"; }
		umask 077
	else
		[ -z "$_borrowed" ] || { mkdir "$_user_base"; check_owner; }
		mkdir -p "$_notes"
	fi
	sync "$_notes/.." "$_notes/../.." "$_notes/../../.." "$_notes/../../../.."
	[ -d "$_notes" ]
}

check_owner() {
	[ -z "${_borrowed-}" ] || [ ! -e "$_user_base" ] || is_own "$_user_base" ||
		fail denied "this login has no home for notes, and $_user_base is somebody else's; remove it, or make a home"
}

# publish FILE LINE...: overwrites in place, which needs no free space. Root's are for all to read.
publish() {
	_file=$1
	shift
	umask 022
	printf '%s\n' "$@" 1<>"$_file"
	_status=$?
	umask 077
	return "$_status"
}

read_claims() {
	_claim='' _seen='' _holder='' _base_existed=''
	[ ! -d "$_root_base" ] || _base_existed=1
	[ ! -r "$_user_notes/claim" ] || { read -r _claim && read -r _seen; } <"$_user_notes/claim"
	[ ! -r "$_root_notes/holder" ] || read -r _holder <"$_root_notes/holder"
}

# What starts with no number was torn by a power cut, and the next claim overwrites it.
check_format() {
	check_owner
	for _entry in "$_claim" "$_holder"; do
		case ${_entry%% *} in '' | 1 | *[!0-9]*) continue ;; esac
		fail invalid "the notes in $_user_notes or $_root_notes are not in format 1; use a newer Garboard"
	done
}

# claim RUN: the user's claim names the run. Root's holder names the user whose claim counts.
claim() {
	read_claims
	check_format
	make_notes || no_room
	if [ "$_notes" = "$_user_notes" ]; then publish "$_notes/claim" "1 $1" "$_holder" || no_room; fi
	if [ "$_uid" = 0 ]; then publish "$_notes/holder" "1 $1 $_user_notes" || no_room; fi
	[ "$_notes" = "$_user_notes" ] || create "$_user_notes/rooted" 1
}

holds() {
	read_claims
	[ "$_claim" = "1 $_run" ] || [ ! -e "$_user_notes/claim" ] || return
	case $_holder in '' | "$_seen" | *" $_user_notes") return 0 ;; esac
	return 1
}

# Puts back what a change needs: root's notes are made on first use, and a reset may delete any.
# A user's notes are closed to other logins, so a flag tells them that there is something to ask root about.
prepare() {
	[ "$_uid" = 0 ] || [ -e "$_pending" ] || { umask 022 && create "$_pending" "$_root_base" "$_notes"; umask 077; }
	[ ! -e "$_notes/claim" ] || [ "$_notes" != "$_user_notes" ] || return 0
	holds || fail stopped ''
	if [ "$_notes" != "$_user_notes" ]; then
		case $_holder in *" $_user_notes") return 0 ;; esac
	fi
	claim "$_run"
}

# create FILE LINE...: fails if the file exists.
create() {
	_file=$1
	shift
	set -C
	printf '%s\n' "$@" >"$_file"
	_status=$?
	set +C
	return "$_status"
}

# open_note NAME KIND LABEL: returns only if the change may start. A request defines owes and settles.
open_note() {
	_note=$_notes/change.$1 _spool=$_notes/spool.$1
	prepare
	# A subshell has no variable for its own number.
	for _self in /proc/self/task/*; do _self=${_self##*/}; done
	[ -n "$_linux" ] || _self=$(exec sh -c 'echo $PPID')
	if ! create "$_note" "$_boot $_self $_own_session $2" "$3"; then
		[ ! -s "$_note" ] || fail conflict "a change with this id is already noted in $_notes"
		rm -f "$_note"
		no_room
	fi
	if ! holds; then
		echo void >>"$_note"
		fail stopped ''
	fi
	if ! owes || ! true >"$_spool.err" || ! scratch; then
		drop_scratch
		echo void >>"$_note"
		no_room
	fi
}

# Runs in the process that becomes the command, so that it can be found if its watcher is killed.
note_command() {
	if [ -n "$_linux" ]; then inspect self; else _line=$(exec sh -c 'echo $PPID') _born=0; fi
	echo "${_line%% *} $_born $_job ${_timeout:+$_deadline}" >"$_spool.pid"
}

# find_command NOTE: whether its command still runs. It sets what end_tree needs, and _deadline.
find_command() {
	read -r _pid _since _job _deadline <"${1%/*}/spool.${1##*.}.pid" && alive "$_pid" &&
		{ [ -z "$_linux" ] || [ "$_born" = "$_since" ]; }
}

close_note() {
	[ "$_result" != 0 ] || settles
	echo "$_result" >>"$_note"
	report
}

change() {
	open_note "$@"
	supervise
	drop_scratch
	close_note
}

# A run that has lost the node leaves its notes to the next, which may be waiting on one.
drop_notes() { ! holds || rm -f "$@"; }

# Whether no follow-up or change is left once the given notes have gone.
leaves_nothing() {
	for _entry in "$_notes"/owed.* "$_notes"/change.*; do
		[ -e "$_entry" ] || continue
		case " $* " in *" $_entry "*) ;; *) return 1 ;; esac
	done
}

# last_change STARTED-ID NAME KIND LABEL: a reboot may leave no time to settle, so that comes first.
last_change() {
	open_note "$2" "$3" "$4"
	_settled=''
	settles
	_own_id=$_id _id=$1
	reply
	_id=$_own_id
	nap 0.2
	supervise
	case $_result in 129 | 143) [ -e "$_spool.cancelled" ] || _result=0 ;; esac
	[ "$_result" = 0 ] || eval "$_settled"
	drop_scratch
	close_note
}

# owe NAME TEXT TOKEN: the token tells this debt from an earlier one of the same name. It is on the disk
# before the change that it guards can be. Even an empty note is a debt, so a full disk must leave none.
owe() {
	_existed=''
	[ ! -e "$_notes/owed.$1" ] || _existed=1
	[ ! -e "$_user_notes/settled.$1" ] || rm -f "$_user_notes/settled.$1"
	# Some file systems can't sync a folder.
	publish "$_notes/owed.$1" "$3 $2" && { sync "$_notes/owed.$1" "$_notes" || sync "$_notes/owed.$1"; } && return
	[ -n "$_existed" ] || rm -f "$_notes/owed.$1"
	return 1
}

# Without root, a follow-up that root noted is cleared by a receipt among the user's notes.
settle() {
	for _entry in "$_user_notes/owed.$1" "$_root_notes/owed.$1"; do
		[ -e "$_entry" ] || continue
		read -r _line <"$_entry"
		_again="again$_id$_line"
		case $_line in *[!0-9a-z:\ -]*) _again="again$_id " ;; esac
		_settled="${_settled-}owe $1 '${_again#* }' '${_again%% *}';"
		if [ -w "${_entry%/*}" ]; then
			rm -f "$_entry"
		else
			publish "$_notes/settled.$1" "$_line"
		fi || return
	done
	return 0
}

# Reads a follow-up into _line, and says whether it has a receipt.
receipted() {
	_line='' _receipt=''
	read -r _line <"$1"
	read -r _receipt <"$_user_notes/settled.${1##*.}" && [ "$_receipt" = "$_line" ]
}

drop_settled() {
	for _entry in "$_root_notes"/owed.*; do
		if receipted "$_entry"; then rm -f "$_entry" "$_user_notes/settled.${_entry##*.}"; fi
	done
}

# Sets _kind, _label and _result: a status, timeout, void (it never started), running or unknown.
read_note() {
	_note_boot='' _kind='' _label='' _result='' _deadline=''
	{ read -r _note_boot _pid _note_session _kind && read -r _label && read -r _result; } <"$1"
	if [ "$_note_boot" = void ]; then
		_result=void
	elif [ -n "$_result" ]; then
		return
	elif [ "$_note_boot" = "$_boot" ] && { alive "$_pid" "$_note_session" || find_command "$1"; }; then
		_result=running
	else
		# It may have ended since the first reading.
		{ read -r _ && read -r _ && read -r _result; } <"$1"
		[ -n "$_result" ] || [ "$_kind" != last ] || [ "$_note_boot" = "$_boot" ] || _result=0
		_result=${_result:-unknown}
	fi
}

# Lists follow-ups, this shell's changes, and the other names and logins under which there are some. Says
# whether root has more to tell or to claim.
survey() {
	read_claims
	check_format
	lock
	for _entry in "$_user_notes"/owed.* "$_root_notes"/owed.*; do
		[ ! -e "$_entry" ] || receipted "$_entry" || part owed "${_entry##*.} $_line"
	done
	for _entry in "${_user_notes%/*}"/*/owed.* "${_user_notes%/*}"/*/change.* \
		"${_root_notes%/*}"/*/owed.* "${_root_notes%/*}"/*/change.*; do
		[ -e "$_entry" ] || continue
		_entry=${_entry%/*}
		[ "${_entry##*/}" = "${_notes##*/}" ] || part name "${_entry##*/}"
	done
	for _entry in "$_notes"/change.*; do
		[ -e "$_entry" ] || continue
		read_note "$_entry"
		part change "${_entry##*.} $_result $_label"
	done
	for _entry in /var/tmp/garboard-pending.*."$_pending_end" "$_root_base"/garboard-pending.*."$_pending_end"; do
		if [ "${_entry##*/}" = "${_pending##*/}" ] || [ ! -f "$_entry" ]; then continue; fi
		{ read -r _line && [ "$_line" = "$_root_base" ] && read -r _line; } <"$_entry" && part login "$_entry$_nl$_line"
	done
	if [ "$_uid" != 0 ]; then
		set -- "$_root_notes"/change.*
		if [ -e "$1" ]; then part root notes; fi
		if [ -d "$_root_base" ] && [ ! -x "$_root_base" ]; then part root hidden; fi
		case $_holder in '' | *" $_user_notes") ;; *) part root held ;; esac
	fi
	unlock
}

# await NAME: waits for a change to end, and reports it. An empty note is about to be written.
await() {
	_note=$_notes/change.$1 _spool=$_notes/spool.$1
	[ -s "$_note" ] || sleep 1
	_rounds=0
	while read_note "$_note" && [ "$_result" = running ]; do
		alive $$ || exit
		# Only a command whose watcher has gone has its deadline here.
		if [ -n "$_deadline" ] && clock && [ "$_now" -ge "$_deadline" ]; then
			end_tree
			echo timeout >>"$_note"
		fi
		_rounds=$((_rounds + 1))
		if [ "$_rounds" -le 50 ]; then nap 0.1; else nap 1; fi
	done
	finish_rewrite
	[ -n "$_limit" ] || [ "$_kind" != captured ] || _limit=none
	report
}

# cancel NAME: ends a running change. One that names no command in a second is ended with its watcher.
cancel() {
	_note=$_notes/change.$1 _spool=$_notes/spool.$1 _naps=10
	while read_note "$_note" && [ "$_result" = running ]; do
		true >"$_spool.cancelled"
		if [ -s "$_spool.pid" ]; then
			! find_command "$_note" || end_tree
		elif [ "$_naps" = 0 ]; then
			_since=${_born-} _job=$_temporary_name-none
			end_tree
		else
			nap 0.1
			_naps=$((_naps - 1))
			continue
		fi
		break
	done
	reply
}

# collect NAME BOOT: after a lost connection. With no note, a tombstone stops a request that is still
# on its way. That proves that it never started, unless a reboot or another run may have taken the note.
collect() {
	if [ "$_notes" != "$_user_notes" ] && [ ! -e "$_user_notes/rooted" ]; then prepare; fi
	if create "$_notes/change.$1" void; then
		if [ "$2" = "$_boot" ] && holds && [ -n "$_claim" ]; then reply result void; else reply result unknown; fi
	else
		await "$1"
	fi
}
