# shellcheck shell=bash
# shellcheck disable=SC2154 # The function "within" sets answer.
# Functions that send UDP from a pod's network namespace. They follow those of the package firewall.

# A time limit counts from when its packet is sent. On a busy host, starting the programs around it can take longer.
# This limit is for those programs.
program_limit=20

# send_query ADDRESS QUERY SECONDS prints the answer in base64. The query is in base64 too.
send_query() {
	exec 3<>"/dev/udp/$1/53" || return
	# Bash's own printf would end the datagram at each byte that looks like a newline.
	printf '%s' "$2" | base64 -d >&3
	# The second dd takes an answer that has come in time, where the first had not yet started.
	{ timeout "$3" dd bs=4096 count=1 status=none || dd iflag=nonblock bs=4096 count=1 status=none; } <&3 | base64 -w 0
}

# resolve SECONDS ADDRESS QUERY prints "dns ADDRESS ANSWER". The answer is empty if none came.
resolve() { echo "dns $2 $(send_query "$2" "$3" "$1" 2>/dev/null)"; }

# send_datagram ADDRESS BYTES SECONDS sends to a port where nothing listens. The other side's ICMP answer ends the read.
send_datagram() {
	exec 3<>"/dev/udp/$1/9" || return
	dd if=/dev/zero bs="$2" count=1 status=none >&3 && read -r -t "$3" -u 3
}

# deliver SECONDS ADDRESS BYTES prints "udp ADDRESS BYTES" if a packet of that size arrives, and otherwise fails.
deliver() {
	local headers=28
	case $2 in *:*) headers=48 ;; esac
	within "$program_limit" send_datagram "$2" $(($3 - headers)) "$1"
	[ "${answer%Connection refused}" != "$answer" ] && echo "udp $2 $3"
}

# read_mtu ADDRESS sets mtu to that of the pod's route to the address, and prints "mtu BYTES".
read_mtu() {
	local route link
	route=$(ip route get "$1" 2>/dev/null)
	link=${route#* dev }
	case $route in
	*" mtu "*) mtu=${route#* mtu } ;;
	*) mtu=$(ip -o link show dev "${link%% *}" 2>/dev/null) && mtu=${mtu#* mtu } ;;
	esac
	mtu=${mtu#lock }
	mtu=${mtu%%[!0-9]*}
	echo "mtu $mtu"
}

ask_each_name_server() {
	local file=/run/systemd/resolve/resolv.conf keyword address asked untestable
	[ -f "$file" ] || file=/etc/resolv.conf
	while read -r keyword address _; do
		case "$keyword $address" in
		"nameserver 127."* | "nameserver "*:*) untestable=yes ;;
		"nameserver "*)
			asked=yes
			{ [ -z "$(send_query "$address" "$2" "$1")" ] || echo answered; } &
			;;
		esac
	done <"$file"
	# A pod can reach neither the host's loopback nor IPv6, so those alone say nothing of its way out.
	if [ -n "$untestable" ] && [ -z "$asked" ]; then echo untestable; fi
	wait
} 2>/dev/null

# ask_name_servers LABEL SECONDS QUERY prints the label unless all of the host's own name servers stay silent.
ask_name_servers() {
	within "$program_limit" ask_each_name_server "$2" "$3"
	case $answer in answered | untestable) echo "$1" ;; esac
}

# show_default_route prints "default-route" if the host has one.
show_default_route() {
	local destination mask
	while read -r _ destination _ _ _ _ _ mask _; do
		if [ "$destination$mask" = 0000000000000000 ]; then echo default-route && return; fi
	done </proc/1/net/route
}
