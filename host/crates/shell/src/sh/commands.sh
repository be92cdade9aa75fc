# shellcheck shell=sh
# Running a command in a session of its own, with its output in the files $_spool.out and .err.
#
# A request sets _timeout (hundredths of a second), _limit (of captured stdout), _window (how much
# of a spool is kept) and _input, and defines scratch, feed and launch.

# A quick command must not pay for a watchdog. So one ticker signals this shell's process group each
# second, with a signal that is ignored by default, and a command that meets a tick gets a minder.
tick() {
	[ -z "$_ticker" ] || return 0
	{
		cd / || exit
		trap '' HUP
		# The last tick comes after the shell has gone. A dead shell that nobody reaps gets thirty.
		_left=30
		while [ "$_left" -gt 0 ]; do
			sleep 1
			alive $$ || _left=$((_left - 1))
			kill -0 $$ || _left=0
			kill -s URG 0
		done
		[ ! -d "$_temporary" ] || rm -rf "$_temporary"
	} 8<&- 9>&- &
	_ticker=$!
}

# Undoes what this shell did to the process.
enter() {
	[ -z "$_note" ] || note_command
	trap - HUP INT QUIT TERM PIPE
	umask "$_umask"
	if [ -n "$_locale" ]; then LC_ALL=$_locale; else unset LC_ALL; fi
	launch
}

# Runs the command, and sets _result to its status or to `timeout`.
supervise() {
	_minder='' _job=$_temporary_name-$_id-
	if [ -n "$_timeout" ]; then
		clock
		_deadline=$((_now + _timeout))
	fi
	[ -n "$_setsid" ] || set -m
	case $_input in
	'') enter </dev/null >>"$_spool.out" 2>>"$_spool.err" 8<&- 9>&- & ;;
	small) feed 8<&- 9>&- | enter >>"$_spool.out" 2>>"$_spool.err" 8<&- 9>&- & ;;
	# The writer is disowned: a daemon may hold the pipe and never read it.
	*) { (exec 8<&- 9>&- && feed) & } | enter >>"$_spool.out" 2>>"$_spool.err" 8<&- 9>&- & ;;
	esac
	_pid=$!
	[ -n "$_setsid" ] || set +m
	trap start_minder URG
	if [ "${_timeout:-100}" -lt 100 ] || ! kill -0 $$; then start_minder; fi
	_minded=$_minder
	wait "$_pid"
	_result=$?
	if [ "$_minded" != "$_minder" ] && [ "$_result" -gt 128 ] && [ "$(kill -l "$_result")" = URG ]; then
		wait "$_pid"
		_result=$?
	fi
	trap - URG
	if [ -e "$_spool.late" ]; then
		# Not `wait`, which a signal can cut short: the whole tree must be gone before the reply.
		while alive "$_minder"; do nap 0.05; done
		_result=timeout
	fi
}

start_minder() {
	trap - URG
	[ -z "$_minder" ] || return 0
	mind 8<&- 9>&- &
	_minder=$!
}

# Holds a running command to its deadline, and its spools to their size.
mind() {
	_rounds=0
	while alive "$_pid"; do
		_since=${_born-}
		clock
		if [ -n "$_timeout" ] && [ "$_now" -ge "$_deadline" ]; then
			true >"$_spool.late"
			end_tree
			return
		fi
		# Each round starts up to three programs, which a small node would feel all through a long command.
		_pause=0.25 _rounds=$((_rounds + 1))
		if [ "$_rounds" -gt 4 ] && { [ -z "$_timeout" ] || [ $((_deadline - _now)) -gt 200 ]; }; then _pause=2; fi
		trim "$_spool.err"
		trim "$_spool.out"
		# Nobody wants an observation whose shell has gone, or whose output is too long.
		if [ -z "$_note" ] && { ! alive $$ || [ "$_size" -gt "${_limit:-$_size}" ]; }; then
			end_tree
			return
		fi
		nap "$_pause"
	done
}

measure() {
	_size=0
	[ ! -s "$1" ] || _size=$(($(wc -c <"$1") + 0))
}

# Frees all but the end of a spool. Where holes can't be punched, its writers pause while it is cut.
trim() {
	measure "$1"
	[ "$_size" -le $((_window / 16)) ] || [ "$_pause" != 2 ] || _pause=0.25
	[ "$_size" -gt $((2 * _window)) ] || return 0
	_pause=0.05
	fallocate -p -o 0 -l $((_size - _window)) "$1" && return
	kill -s STOP -- "-$_pid" || kill -STOP "-$_pid"
	tail -c "$_window" "$1" >"$1.end" && cat "$1.end" >"$1"
	kill -s CONT -- "-$_pid" || kill -CONT "-$_pid"
	rm -f "$1.end"
}

# Whether the process $1 inherited the command's variable. Each is asked once.
has_job() {
	case $_asked in *" $1 "*) return 1 ;; esac
	_asked="$_asked$1 "
	case $(tr '\0' ' ' <"/proc/$1/environ") in *"GARBOARD_JOB=$_job"*) return 0 ;; esac
	return 1
}

# Adds to _tree the command's session, whatever inherited its variable, and their descendants.
# `cat` fetches the table, since `read` takes a system call for each byte.
find_tree() {
	[ -n "$_linux" ] || return 0
	_table=$(printf '%s\n' /proc/[0-9]*/stat | xargs cat) _young=''
	set -f
	IFS=$_nl
	for _line in $_table; do
		unset IFS
		parse_stat
		if [ "$_born" -ge "$_since" ]; then _young="$_young ${_line%% *}:$_parent:$_session"; fi
	done
	unset IFS
	_before=''
	while [ "$_before" != "$_tree" ]; do
		_before=$_tree
		for _entry in $_young; do
			_process=${_entry%%:*} _entry=${_entry#*:}
			case $_tree in
			*" $_process "*) continue ;;
			*" ${_entry%:*} "* | *" ${_entry#*:} "*) ;;
			*) has_job "$_process" || continue ;;
			esac
			_tree="$_tree$_process "
		done
	done
	set +f
}

signal_tree() {
	find_tree
	for _entry in $_tree "-$_pid"; do kill "-$1" "$_entry"; done
}

tree_alive() {
	for _entry in $_tree; do alive "$_entry" && return; done
	return 1
}

end_tree() {
	_tree=" $_pid " _asked=" "
	signal_tree TERM
	for _ in 1 2 3 4 5 6 7 8 9 10; do
		tree_alive || break
		nap 0.2
	done
	signal_tree STOP
	signal_tree KILL
	# On a busy machine a killed process can wait seconds for its turn to die.
	_naps=150
	while [ "$_naps" -gt 0 ] && tree_alive; do
		nap 0.1
		_naps=$((_naps - 1))
	done
}

# Replies with _result and the output. One byte more than is kept shows that there was more.
report() {
	lock
	if [ -s "$_spool.out" ] && [ "$_limit" != none ]; then
		part stdout ''
		if [ -n "$_limit" ]; then
			head -c $((_limit + 1)) "$_spool.out" >&9
		else
			tail -c 16385 "$_spool.out" >&9
		fi || part error 'failed its output could not be read'
	fi
	if [ -s "$_spool.err" ]; then
		part stderr ''
		tail -c 16385 "$_spool.err" >&9
	fi
	unlock result "$_result" remark "${_remark-}"
}

observe() {
	[ -n "$_temporary" ] || fail failed 'neither /tmp nor /dev/shm can be written to; free some space there'
	_spool=$_temporary/spool.$1 _note=''
	scratch || fail failed "writing a scratch file in $_temporary failed; free some space there"
	supervise
	drop_scratch
	report
}

drop_scratch() { [ ! -e "$_spool.0" ] || rm -f "$_spool".[0-9]*; }

# peek SPOOL STREAM OFFSET: the spool's size, and up to 1 MiB from the offset on.
peek() {
	measure "$1.$2"
	lock
	part data ''
	[ "$_size" -le "$3" ] || tail -c "+$(($3 + 1))" "$1.$2" | head -c 1048576 >&9
	unlock size "$_size"
}

# Empties a collected spool at once. Deleting takes a process, so it waits for a batch.
wipe() {
	for _entry in "$1.out" "$1.err"; do [ ! -s "$_entry" ] || true >"$_entry"; done
}
