# shellcheck shell=sh
# Functions for scripts that change a host.

state=/var/lib/slipway

fail() {
	printf '%s\n' "$*" >&2
	exit 1
}

# The step shares the lock, so that a second apply also waits for a step that outlives its own apply.
join_lock() {
	mkdir -p /run/slipway
	exec 8>>/run/slipway/step
	flock -s 8
	grep -qs "^$1 " /run/slipway/holder ||
		fail "this apply does not hold the host's lock: the host restarted, or the connection was cut"
	token=$1
	[ -d "$state" ] || install -d -m 700 "$state"
}

# end_with_lock is for a step that reads stdin or downloads. After its apply has died, it could go on, and hold the lock, for hours.
end_with_lock() {
	(
		exec 8>&- </dev/null >/dev/null 2>&1
		while sleep 5 && kill -0 $$; do grep -qs "^$token " /run/slipway/holder || kill 0; done
	) &
}

stamp() { date -u +%Y%m%dT%H%M%S.%NZ; }

# keep PATH copies a file that Slipway did not write.
keep() {
	[ -f "$1" ] || return 0
	if grep -qsxF "$(sha256sum <"$1")" "$state/written"; then return 0; fi
	keep_copy "$1"
}

# keep_copy PATH
keep_copy() {
	kept=$state/replaced$1.$(stamp)
	mkdir -p "${kept%/*}"
	cp -p "$1" "$kept"
}

# discard PATH...
discard() {
	for path; do
		keep "$path"
		rm -f "$path"
	done
}

# move_aside PATH... puts files among the copies of replaced ones, whoever wrote them. A link moves as a link.
move_aside() {
	for path; do
		[ -e "$path" ] || [ -L "$path" ] || continue
		kept=$state/replaced$path.$(stamp)
		mkdir -p "${kept%/*}"
		mv -T "$path" "$kept"
	done
}

# draft PATH opens $new beside PATH. The dot hides it from the kubelet, which watches its folders.
draft() {
	mkdir -p "${1%/*}"
	new=${1%/*}/.${1##*/}.slipway-new
	rm -f "$new"
	(umask 077 && : >"$new")
}

# publish PATH MODE SUM
publish() {
	chmod "$2" "$new"
	grep -qsxF "$3" "$state/written" || printf '%s\n' "$3" >>"$state/written"
	keep "$1"
	mv -fT "$new" "$1"
}

# put PATH MODE CONTENT [OWNER]
put() {
	draft "$1"
	printf '%s' "$3" >"$new"
	[ $# = 3 ] || chown "$4:" "$new"
	sync "$new"
	publish "$1" "$2" "$(sha256sum <"$new")"
}

# receive PATH SHA256 installs a program from stdin. It checks what is on the disk, which may have filled up.
receive() {
	draft "$1"
	if ! cat >"$new"; then
		rm -f "$new"
		fail "$1 cannot be written"
	fi
	sum=$(sha256sum <"$new")
	if [ "${sum%% *}" != "$2" ] || [ ! -s "$new" ]; then
		rm -f "$new"
		fail "$1 arrived with SHA-256 ${sum%% *}, want $2"
	fi
	publish "$1" 755 "$sum"
}

# note_program PATH VERSION spares each plan the start of a large program.
note_program() {
	mkdir -p "$state/programs"
	echo "$(stat -L -c %s:%Y:%Z "$1") $2" >"$state/programs/${1##*/}"
}

# contents DIR ACTION... runs find on a folder's entries, but for the file system's and Slipway's own.
contents() {
	folder=$1
	shift
	find "$folder" -mindepth 1 -maxdepth 1 ! -name lost+found ! -name 'slipway-aside-*' ! -name slipway-restore "$@"
}

# is_attached PATH is true of a mount point and of a link to a folder. Either is the operator's, and stays in place.
is_attached() { [ -d "$1" ] && { [ -L "$1" ] || mountpoint -q "$1"; }; }

# set_aside DIR renames a folder beside itself. A mount point cannot be renamed, so its contents move within it.
set_aside() {
	[ -d "$1" ] || return 0
	dir=$(readlink -f "$1")
	[ -n "$(contents "$dir" -print -quit)" ] || return 0
	if is_attached "$1"; then
		aside=$dir/slipway-aside-$(stamp)
		mkdir -m 700 "$aside"
		contents "$dir" -exec mv -t "$aside" {} +
	else
		chown "$(id -u):$(id -g)" "$dir"
		chmod 700 "$dir"
		mv -T "$dir" "$dir.slipway-aside-$(stamp)"
	fi
}

# set_parts_aside DIR PART... is set_aside for a folder that may share a disk with other data, or have disks within it.
# If it does, only the parts move, and every link and mount point stays.
set_parts_aside() (
	whole=$1
	shift
	shared=$(mounts_below "$whole")
	for part in "$whole" "$@"; do
		if is_attached "$part"; then shared=yes; fi
	done
	if [ -z "$shared" ]; then
		set_aside "$whole"
		return
	fi
	target=$whole/slipway-aside-$(stamp)
	for part; do
		case ${part##*/} in lost+found | slipway-aside-*) continue ;; esac
		if is_attached "$part"; then
			set_aside "$part"
		elif [ -e "$part" ]; then
			[ -d "$target" ] || mkdir -m 700 "$target"
			mv -t "$target" "$part"
		fi
	done
)

# remove_keys DIR... deletes folders of keys. A link or a mount point stays, and loses the files directly in it.
remove_keys() {
	for folder; do
		if is_attached "$folder"; then
			find "$folder/" -mindepth 1 -maxdepth 1 ! -type d -delete
		else
			rm -rf "$folder"
		fi
	done
}

mount_table() { cat /proc/self/mounts; }

# mounts_below DIR prints the mount points within a folder, deepest first. The kernel lists them by their real paths.
mounts_below() {
	[ -d "$1" ] || return 0
	real=$(readlink -f "$1")
	# The table writes a space as \040, and printf reads \0040.
	printf '%b\n' "$(mount_table | cut -d ' ' -f 2 | sed 's/\\/\\0/g' | sort -r)" | while IFS= read -r point; do
		case $point in "$real"/*) printf '%s\n' "$point" ;; esac
	done
}

# unmount_below DIR leaves the folder itself mounted, if it is.
unmount_below() {
	mounts_below "$1" | while IFS= read -r point; do
		# A volume's server may be gone, and a plain umount would then never return.
		timeout -s KILL 20 umount -c "$point" || umount -l -c "$point" || ! mountpoint -q "$point" ||
			fail "$point cannot be unmounted"
	done
}

last_launch() { systemctl show -p ExecMainStartTimestampMonotonic "$1"; }

# start_unit UNIT also restarts one that runs.
start_unit() {
	systemctl reset-failed "$1" 2>/dev/null || true
	before=$(last_launch "$1")
	systemctl restart "$1" 2>/dev/null && return 0
	# systemctl notices a simple unit's exit only if that beats its ExecStartPost. That is chance, so leave the verdict to the wait that follows.
	if [ "$(systemctl show -p Type "$1")" = Type=simple ]; then
		case $(last_launch "$1") in "$before" | *=0) ;; *) return 0 ;; esac
	fi
	fail "$1 did not start: $(journalctl -u "$1" -n 1000 -o cat --no-pager 2>&1 | grep -v '^[[:space:]]' | tail -n 15)"
}

# stop_unit UNIT is content with a unit that does not exist.
stop_unit() {
	systemctl stop "$1" 2>/dev/null || true
	if systemctl is-active -q "$1"; then fail "$1 does not stop"; fi
}

# remove_unit UNIT
remove_unit() {
	systemctl disable -q --no-reload "$1" 2>/dev/null || true
	stop_unit "$1"
	discard "/etc/systemd/system/$1.service"
	systemctl reset-failed "$1" 2>/dev/null || true
}

# quietly COMMAND... shows the output only on failure. A cut connection then cannot kill the command with SIGPIPE.
quietly() {
	output=$("$@" 2>&1 </dev/null) || fail "$1 failed: $(printf '%s\n' "$output" | tail -n 15)"
}

# package_wait is how many seconds install_packages waits in all for other programs, such as a first boot's upgrades.
package_wait=600

# lock_complaint prints the lines in which apt, dpkg, dnf, yum or rpm says that another program has one of its locks.
lock_complaint() {
	printf '%s\n' "$output" | grep -E -e 'Could not get lock|lock was locked by|is locked by another process' \
		-e 'already locked by|application with PID|another copy is running|holding the yum lock' \
		-e "(can't create|Failed to obtain rpm) transaction lock"
}

# lock_holders names the programs that hold a lock of dpkg's or rpm's, since not every complaint does.
lock_holders() {
	lslocks -nru -o COMMAND,PID,PATH 2>/dev/null |
		sed -nE 's,^(.*) (.*) (.*/(apt/.*|dpkg/.*|\.rpm\.lock)),\1 (process \2) holds \3,p'
}

# when_unlocked COMMAND... runs a package manager again while it fails for a lock. It leaves the output in $output.
# Their own waits will not do: apt's covers only dpkg's locks, dnf's has no end, and rpm's needs a terminal.
when_unlocked() {
	until output=$("$@" 2>&1 </dev/null); do
		complaint=$(lock_complaint) || return 1
		[ "$(date +%s)" -lt "$package_deadline" ] ||
			fail "$1 is still locked out after $package_wait seconds; let the other program finish, or stop it:" \
				"$(printf '\n%s\n' "$complaint" && lock_holders)"
		sleep 2
	done
}

# shellcheck disable=SC2016 # dpkg-query expands these.
half_unpacked_packages() { dpkg-query -W -f '${db:Status-Eflag} ${binary:Package}\n' | sed -n 's/^reinstreq //p'; }

# repair_packages installs again those that a power cut has caught while they were unpacked.
# They go first and alone: apt-get cannot reinstall a package that is waiting for one of them.
repair_packages() {
	[ -n "$(half_unpacked_packages)" ] || return 0
	# Another program may be unpacking one right now. This waits until it has finished.
	when_unlocked dpkg --configure -a || true
	damaged=$(half_unpacked_packages)
	[ -n "$damaged" ] || return 0
	# shellcheck disable=SC2086 # A package's name is one word.
	when_unlocked apt-get install -qy --reinstall -o Dpkg::Options::=--force-confold $damaged || true
}

# install_packages MANAGER NAME...
install_packages() {
	manager=$1
	shift
	package_deadline=$(($(date +%s) + package_wait))
	if [ "$manager" = apt-get ]; then
		export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
		# This finishes an installation that a power cut interrupted. If it cannot, apt-get says why.
		when_unlocked dpkg --configure -a || true
		# A broken third-party source fails the update, and need not fail the installation.
		when_unlocked apt-get update -q || printf '%s\n' "$output" | tail -n 5 >&2
		repair_packages
		set -- -qy --reinstall --no-install-recommends -o Dpkg::Options::=--force-confold "$@"
	else
		set -- -y --setopt=exit_on_lock=True "$@"
	fi
	when_unlocked "$manager" install "$@" || fail "$manager failed: $(printf '%s\n' "$output" | tail -n 15)"
}
