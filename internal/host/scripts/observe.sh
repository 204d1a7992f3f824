# shellcheck shell=sh
# Functions that describe a host and change nothing. A record is four fields, each ended by NUL:
# kind, key, output and exit status. Starting programs is most of a look's cost, so builtins do what they can.
set +e

# begin_record KIND KEY and end_record STATUS enclose a record's output, so that it needs no subshell.
begin_record() { printf '%s\000%s\000' "$1" "$2"; }
end_record() { printf '\000%s\000' "$1"; }

# print_record KIND KEY OUTPUT STATUS
print_record() {
	begin_record "$1" "$2"
	printf '%s' "$3"
	end_record "$4"
}

# record KIND KEY COMMAND...
record() {
	kind=$1 key=$2
	shift 2
	output=$(
		"$@" 2>&1 </dev/null
		printf '.%s' "$?"
	)
	print_record "$kind" "$key" "${output%.*}" "${output##*.}"
}

# show_files prints a line for each file, and then each one's content under head's own heading.
show_files() {
	stat -L -c '%a %u %n' "$@"
	head -v -c 1048576 "$@" | tr -d '\000'
} 2>/dev/null

# files PATH... reads those that exist, with the same few processes however many they are.
files() {
	for path; do
		shift
		if [ -f "$path" ]; then set -- "$@" "$path"; fi
	done
	if [ $# -gt 0 ]; then record files "" show_files "$@"; fi
}

newline='
'
queued=$newline

# queue_files PATH... leaves the reading to read_queued, which does it for all probes at once.
queue_files() {
	for path; do
		case $queued in *"$newline$path$newline"*) ;; *) queued=$queued$path$newline ;; esac
	done
}

read_queued() (
	set -f
	IFS=$newline
	# shellcheck disable=SC2086 # Split at newlines on purpose.
	files $queued
)

# is_program PATH goes by the mode where test -x fails, as it does for every file of a disk that is mounted noexec.
is_program() {
	if [ ! -f "$1" ] || [ ! -s "$1" ]; then return 1; fi
	[ -x "$1" ] || case $(stat -L -c %A "$1") in ???x*) ;; *) return 1 ;; esac
}

# program PATH [ARGUMENT...] runs the program only when it has arguments, and has changed since note_program.
program() {
	is_program "$1" || return 0
	if [ $# = 1 ]; then
		print_record program "$1" "" 0
	elif read -r noted version 2>/dev/null <"/var/lib/slipway/programs/${1##*/}" && [ "$noted" = "$(stat -L -c %s:%Y:%Z "$1")" ]; then
		print_record program "$1" "$version" 0
	else
		record program "$1" timeout 20 "$@"
	fi
}

# show_process UNIT PID PROGRAM
show_process() {
	[ "${2:-0}" != 0 ] || return 0
	while IFS= read -r loaded; do printf 'Loaded=%s\n' "$loaded"; done <"/run/slipway/$1.loaded.$2"
	if [ -n "$3" ] && [ "$(readlink "/proc/$2/exe")" != "$3" ]; then
		echo "Running=$(timeout 20 "/proc/$2/exe" --version 2>&1 </dev/null | head -n 1)"
	fi
} 2>/dev/null

queued_units=

# queue_unit UNIT PROGRAM leaves the unit to read_units. The program may be empty.
queue_unit() {
	queued_units="$queued_units $1=$2"
	queue_files /etc/systemd/system/"$1".service.d/*.conf /run/systemd/system/"$1".service.d/*.conf \
		/usr/lib/systemd/system/"$1".service.d/*.conf
}

# read_units asks systemd once. It answers in the order of the question, with an empty line between two units.
read_units() {
	set --
	for unit in $queued_units; do set -- "$@" "${unit%=*}.service"; done
	[ $# -gt 0 ] || return 0
	rest=$(systemctl show -p ActiveState -p SubState -p UnitFileState -p MainPID "$@" 2>/dev/null </dev/null) || rest=
	for unit in $queued_units; do
		shown=${rest%%"$newline$newline"*}
		rest=${rest#*"$newline$newline"}
		pid=${shown#*MainPID=}
		begin_record unit "${unit%=*}"
		printf '%s\n' "$shown"
		show_process "${unit%=*}" "${pid%%[!0-9]*}" "${unit#*=}"
		end_record 0
	done
}

# find_nearest PATH sets nearest to the folder, or else to its nearest parent that exists.
# It sets access to a word for what keeps root from writing there.
find_nearest() {
	nearest=$1
	access=writable
	while [ ! -d "$nearest/" ]; do
		if [ -L "$nearest" ]; then access=broken-link; fi
		nearest=${nearest%/*}
	done
	[ -w "$nearest/" ] || access=read-only
}

# show_file_systems PATH... prints a line for each: the block size, the blocks and inodes in all and free, and the path.
show_file_systems() {
	for dir; do
		shift
		find_nearest "$dir"
		set -- "$@" "$nearest/"
	done
	stat -f -c '%S %b %a %c %d:%n' "$@" 2>/dev/null
}

# show_entries PATH prints the names of the folder's first entries.
show_entries() {
	left=20
	for entry in "$1"/..?* "$1"/.[!.]* "$1"/*; do
		[ -e "$entry" ] || [ -L "$entry" ] || continue
		case ${entry##*/} in lost+found | slipway-aside-* | slipway-restore) continue ;; esac
		printf '%s\n' "${entry##*/}"
		[ $((left -= 1)) -gt 0 ] || break
	done
}

# read_dirs PATH... gives each folder a record: a line about its file system and access, and then its first entries.
read_dirs() {
	file_systems=$(show_file_systems "$@")$newline
	for dir; do
		find_nearest "$dir"
		numbers=${file_systems%%":$nearest/$newline"*}
		begin_record dir "$dir"
		printf '%s %s\n' "${numbers##*"$newline"}" "$access"
		show_entries "$dir"
		end_record 0
	done
}

# show_line KEY PATH
show_line() {
	line=
	read -r line <"$2"
	printf '%s=%s\n' "$1" "$line"
}

is_masked() { [ -L "/etc/systemd/system/$1" ] && [ -c "/etc/systemd/system/$1" ]; }

# show_swap_units names the units that turn swap on at boot without /etc/fstab:
# those of a GPT swap partition, of zram, and of the packages that make a swap file.
show_swap_units() {
	for link in /run/systemd/generator*/swap.target.*/*.swap /etc/systemd/system/*.target.*/*.swap \
		/etc/systemd/system/*.wants/zramswap.service /etc/systemd/system/*.wants/zram-config.service \
		/etc/systemd/system/*.wants/dphys-swapfile.service; do
		if [ ! -L "$link" ] || is_masked "${link##*/}" || grep -q systemd-fstab-generator "$link"; then continue; fi
		case $link in */swap.target.*) if is_masked swap.target; then continue; fi ;; esac
		printf 'swap_unit=%s\n' "${link##*/}"
	done
}

show_facts() {
	# Each pattern fits only its own file's lines.
	sed -n 's/^\(ID\|VERSION_ID\)=/os_&/p; s/^MemTotal: *\([0-9]*\).*/memory_kib=\1/p; s/^CapBnd:[[:space:]]*/capabilities=/p
		s/^nameserver[[:space:]]*/nameserver=/p' \
		/etc/os-release /proc/meminfo /proc/self/status /etc/resolv.conf
	echo "machine=$(uname -m)"
	show_line kernel /proc/sys/kernel/osrelease
	show_line hostname /proc/sys/kernel/hostname
	show_line machine_id /etc/machine-id
	show_line boot_id /proc/sys/kernel/random/boot_id
	echo "cpus=$(nproc)"
	sed -n '2,$s/^\([^[:space:]]*\).*/swap=\1/p' /proc/swaps
	sed -n '/noauto/d; s/^[[:space:]]*\([^#[:space:]]*\)[[:space:]]\{1,\}[^[:space:]]\{1,\}[[:space:]]\{1,\}swap\b.*/fstab_swap=\1/p' /etc/fstab
	show_swap_units
	if [ -f /run/systemd/netif/state ]; then echo networkd=yes; fi
	if [ -f /run/systemd/resolve/resolv.conf ]; then echo resolved=yes; fi
	if [ -d /run/systemd/system ]; then echo systemd=yes; fi
	if [ -f /sys/fs/cgroup/cgroup.controllers ]; then echo cgroup2=yes; fi
	if systemd-detect-virt -q -c; then echo container=yes; fi
	if [ -d /run/NetworkManager ]; then echo network_manager=yes; fi
	if [ -S /run/docker.sock ]; then echo docker=yes; fi
	sed -n '\#^[^ ]* /var/lib/[a-z]*/#d; s#^[^ ]* \(/\(\(usr\|opt\|var\|etc\)[^ ]*\)\?\) [^ ]* \([^ ]*\) .*#mount=\1 \4#p' /proc/mounts
	for name in apt-get dnf yum iptables conntrack haproxy ip ss flock gzip; do
		if command -v "$name" >/dev/null; then echo "command=$name"; fi
	done
	ip -o -4 address show | sed -n 's/^[0-9]*: *\([^ ]*\) *inet \([0-9./]*\).*/address=\1 \2/p'
	ss -lntp | sed 's/^/listener=/'
} 2>/dev/null
