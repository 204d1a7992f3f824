# shellcheck shell=sh

# hold_lock TOKEN WHO WAIT LAPSE prints "held" or "busy: WHO", and holds the lock while lines arrive on stdin.
#
# One apply can reach a machine under several addresses, each with a session of its own.
# The first session takes the lock, and keeps it until all have ended. Each shares the file "sessions" to show that it lives.
hold_lock() {
	mkdir -p /run/slipway
	exec 9>>/run/slipway/lock 8>>/run/slipway/step 7>>/run/slipway/sessions
	deadline=$(($(date +%s) + $3))
	until flock -n 9; do
		flock -s 7
		if grep -qs "^$1 " /run/slipway/holder; then
			echo held
			await_silence "$4"
			return 0
		fi
		flock -u 7
		if [ "$(date +%s)" -ge "$deadline" ]; then
			report_busy
			return 0
		fi
		sleep 0.2
	done
	if ! flock -w "$3" 8; then
		report_busy
		return 0
	fi
	printf '%s %s\n' "$1" "$2" >/run/slipway/holder
	flock -u 8
	echo held
	await_silence "$4"
	# The provider waits for this output to end, not for the other sessions.
	(flock 7 && rm -f /run/slipway/holder) </dev/null >/dev/null 2>&1 &
	if flock -n 7; then wait; fi
}

await_silence() {
	while timeout "$1" sh -c 'read -r _' 7>&- 8>&- 9>&-; do :; done
}

report_busy() {
	echo "busy: $(cut -d ' ' -f 2- /run/slipway/holder 2>/dev/null || echo "a step of an earlier apply")"
}
