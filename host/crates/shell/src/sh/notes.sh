# shellcheck shell=sh
# Claims, the notes of changes, and follow-ups. docs/nodes.md has the format.
#
# A change writes its note and then reads the claim; a run writes the claim and then lists the notes.
# So either the change is refused or the run sees it, with no lock between the two.

no_room() { fail failed "writing in $_notes failed; free some space there, or check its permissions"; }

make_notes() {
	[ ! -d "$_notes" ] || return 0
	if [ "$_uid" = 0 ]; then
		umask 022
		mkdir -p "$_notes" && { [ -z "$_base_existed" ] || chmod a+x "$_root_base"; }
		umask 077
	else
		mkdir -p "$_notes"
	fi
	[ -d "$_notes" ]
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

check_format() {
	for _entry in "$_claim" "$_holder"; do
		case $_entry in '' | '1 '*) continue ;; esac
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
prepare() {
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
	case $_result in 129 | 143) _result=0 ;; esac
	[ "$_result" = 0 ] || eval "$_settled"
	drop_scratch
	close_note
}

# owe NAME TEXT TOKEN: the token tells this debt from an earlier one of the same name.
owe() { publish "$_notes/owed.$1" "$3 $2"; }

# Without root, a follow-up that root noted is cleared by a receipt among the user's notes.
settle() {
	for _entry in "$_user_notes/owed.$1" "$_root_notes/owed.$1"; do
		read -r _line <"$_entry" || continue
		_settled="${_settled-}owe $1 '${_line#* }' again$_id;"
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
	_note_boot='' _kind='' _label='' _result=''
	{ read -r _note_boot _pid _note_session _kind && read -r _label && read -r _result; } <"$1"
	if [ "$_note_boot" = void ]; then
		_result=void
	elif [ -n "$_result" ]; then
		return
	elif [ "$_note_boot" = "$_boot" ] && alive "$_pid" "$_note_session"; then
		_result=running
	else
		# It may have ended since the first reading.
		{ read -r _ && read -r _ && read -r _result; } <"$1"
		[ -n "$_result" ] || [ "$_kind" != last ] || [ "$_note_boot" = "$_boot" ] || _result=0
		_result=${_result:-unknown}
	fi
}

# Lists follow-ups and this shell's changes, and says whether root has more to tell or to claim.
survey() {
	read_claims
	check_format
	lock
	for _entry in "$_user_notes"/owed.* "$_root_notes"/owed.*; do
		receipted "$_entry" || [ -z "$_line" ] || part owed "${_line#* }"
	done
	for _entry in "$_notes"/change.*; do
		[ -e "$_entry" ] || continue
		read_note "$_entry"
		part change "${_entry##*.} $_result $_label"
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
		_rounds=$((_rounds + 1))
		if [ "$_rounds" -le 50 ]; then nap 0.1; else nap 1; fi
	done
	[ -n "$_limit" ] || [ "$_kind" != captured ] || _limit=none
	report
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
