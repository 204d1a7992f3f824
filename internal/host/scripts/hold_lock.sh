# shellcheck shell=sh

# hold_lock TOKEN WHO WAIT LAPSE prints "held" or "busy: WHO", and holds the lock while lines arrive on stdin.
hold_lock() {
	mkdir -p /run/slipway
	exec 9>>/run/slipway/lock 8>>/run/slipway/step
	if ! flock -n 9 && grep -qs "^$1 " /run/slipway/holder; then
		# This apply has the machine already, under another address.
		echo held
		return 0
	fi
	if ! flock -w "$3" 9 || ! flock -w "$3" 8; then
		echo "busy: $(cut -d ' ' -f 2- /run/slipway/holder 2>/dev/null || echo "a step of an earlier apply")"
		return 0
	fi
	printf '%s %s\n' "$1" "$2" >/run/slipway/holder
	flock -u 8
	echo held
	while timeout "$4" sh -c 'read -r _' 8>&- 9>&-; do :; done
	rm -f /run/slipway/holder
}
