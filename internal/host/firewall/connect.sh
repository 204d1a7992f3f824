# shellcheck shell=bash
# Functions that try connections, and change nothing. They use only bash, since a host may have no ping or nc.

# within SECONDS COMMAND... sets answer to the first line that the command prints, or to "silent" if it takes longer.
within() {
	local seconds=$1
	shift
	if ! read -r -t "$seconds" answer < <(
		exec 2>&1
		"$@"
		echo
	); then
		kill "$!" 2>/dev/null
		answer=silent
	fi
}

open_socket() { true 3<>"/dev/tcp/${1%:*}/${1##*:}" && echo open; }

# connect SECONDS ADDRESS:PORT sets answer to open, refused, silent or unreachable.
connect() {
	within "$1" open_socket "$2"
	case $answer in
	open | silent) ;;
	*"Connection refused") answer=refused ;;
	*) answer=unreachable ;;
	esac
}

# count_icmp_errors sets icmp_errors to the number of "destination unreachable" messages received so far.
count_icmp_errors() {
	local protocol value
	while read -r protocol _ _ _ value _; do
		if [ "$protocol" = Icmp: ]; then icmp_errors=$value; fi
	done </proc/net/snmp
	[ -r /proc/net/snmp6 ] || return 0
	while read -r protocol value; do
		if [ "$protocol" = Icmp6InDestUnreachs ]; then icmp_errors=$((icmp_errors + value)); fi
	done </proc/net/snmp6
}

# is_rejected SECONDS ADDRESS:PORT tells a firewall's REJECT from a port where nothing listens.
# Both refuse the connection, but only the firewall does so with an ICMP message.
is_rejected() {
	local before
	for _ in 1 2 3; do
		count_icmp_errors
		before=$icmp_errors
		connect "$1" "$2"
		count_icmp_errors
		if [ "$answer" = open ] || [ "$answer$icmp_errors" = "refused$before" ]; then return 1; fi
	done
}

# connect_all SECONDS ADDRESS:PORT... tries them side by side, and prints "tcp ADDRESS:PORT ANSWER" for each.
connect_all() {
	local seconds=$1 before results result target
	shift
	count_icmp_errors
	before=$icmp_errors
	results=$(
		for target; do
			{
				connect "$seconds" "$target"
				echo "$target=$answer"
			} &
		done
		wait
	)
	count_icmp_errors
	if [ "$icmp_errors" = "$before" ]; then before=; fi
	for result in $results; do
		target=${result%=*}
		if [ -n "$before" ] && [ "${result#*=}" = refused ] && is_rejected "$seconds" "$target"; then
			result=$target=rejected
		fi
		echo "tcp $target ${result#*=}"
	done
}
