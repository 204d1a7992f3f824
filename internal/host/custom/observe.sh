# shellcheck shell=sh
# Functions that describe what a host block concerns. Each line has fields that are separated by tabs.

records=/var/lib/slipway/host

show_record() {
	for entry in "$records"/packages/* "$records"/sysctls/* "$records"/files/*; do
		[ -f "$entry/name" ] || continue
		kind=${entry%s/*}
		IFS= read -r name <"$entry/name"
		printf 'own-%s\t%s\n' "${kind##*/}" "$name"
	done
}

# show_package NAME
show_package() {
	if command -v dpkg-query >/dev/null; then
		# shellcheck disable=SC2016 # The variable is dpkg's.
		dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed || return 0
	else
		rpm -q --quiet --whatprovides "$1" || return 0
	fi
	printf 'installed\t%s\n' "$1"
}

# show_module NAME. A container must not load one: its kernel is not its own.
show_module() {
	pattern=$(printf '%s' "$1" | sed 's/[-_]/[-_]/g')
	if [ -d "/sys/module/$(printf '%s' "$1" | tr - _)" ] ||
		grep -qs "/$pattern\.ko" "/lib/modules/$(uname -r)/modules.builtin"; then
		printf 'module\t%s\tloaded\n' "$1"
	elif ! systemd-detect-virt -q -c && modprobe --dry-run "$1" 2>/dev/null; then
		printf 'module\t%s\tloadable\n' "$1"
	else
		printf 'module\t%s\tabsent\n' "$1"
	fi
}

# show_sysctl NAME PATH
show_sysctl() {
	[ -f "$2" ] || return 0
	printf 'sysctl\t%s\t%s\n' "$1" "$(head -n 1 "$2" 2>/dev/null)"
	[ -w "$2" ] || printf 'read-only\t%s\n' "$1"
}

# show_file PATH
show_file() {
	if [ -f "$1" ] && [ ! -L "$1" ]; then
		printf 'file\t%s\t%s %s\n' "$1" "$(stat -c '%a %u' "$1")" "$(sha256sum <"$1")"
	elif [ -e "$1" ] || [ -L "$1" ]; then
		printf 'not-a-file\t%s\n' "$1"
	fi
}
