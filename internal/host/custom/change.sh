# shellcheck shell=sh disable=SC2154 # state is set by the host's own library.
# Functions that give a host the user's settings, and undo them.
# Each setting has a folder with its name, and with what it has replaced. The name is written last, and before the change.

# find_entry KIND NAME sets entry to that folder.
find_entry() { entry=$state/host/$1/$(printf '%s' "$2" | sha256sum | cut -c 1-32); }

# finish_entry NAME
finish_entry() {
	printf '%s\n' "$1" >"$entry/.name"
	sync "$entry"/.name
	mv "$entry/.name" "$entry/name"
}

# begin_entry KIND NAME fails if the setting has its entry already.
begin_entry() {
	find_entry "$1" "$2"
	[ ! -f "$entry/name" ] || return 1
	rm -rf "$entry"
	mkdir -p "$entry" || fail "$entry cannot be made"
}

# note_package NAME comes before the installation of a package that was missing.
note_package() { if begin_entry packages "$1"; then finish_entry "$1"; fi; }

# forget_package NAME
forget_package() {
	find_entry packages "$1"
	rm -rf "$entry"
}

# undo_package NAME removes that one package, and leaves it if another one needs it.
undo_package() {
	if command -v dpkg >/dev/null; then
		if dpkg --dry-run --remove "$1" >/dev/null 2>&1; then run_package_tool dpkg --remove "$1"; fi
	elif rpm -e --test "$1" >/dev/null 2>&1; then
		run_package_tool rpm -e "$1"
	fi
	forget_package "$1"
}

run_package_tool() {
	export DEBIAN_FRONTEND=noninteractive
	# shellcheck disable=SC2034 # when_unlocked reads it.
	package_deadline=$(($(date +%s) + package_wait))
	when_unlocked "$@" || fail "$1 failed: $(printf '%s\n' "$output" | tail -n 15)"
}

# set_sysctl NAME PATH VALUE
set_sysctl() {
	[ -f "$2" ] || fail "this kernel has no sysctl $1"
	if begin_entry sysctls "$1"; then
		cat "$2" >"$entry/original"
		printf '%s\n' "$2" >"$entry/path"
		finish_entry "$1"
	fi
	printf '%s\n' "$3" 2>/dev/null >"$2" || fail "the kernel does not take $3 for the sysctl $1"
}

undo_sysctl_entry() {
	read -r target <"$entry/path"
	# It goes with its module or its interface. A few cannot be set back until the next boot.
	if [ -f "$target" ]; then cat "$entry/original" 2>/dev/null >"$target" || true; fi
	rm -rf "$entry"
}

# undo_sysctl NAME
undo_sysctl() {
	find_entry sysctls "$1"
	undo_sysctl_entry
}

# set_file PATH MODE CONTENT
set_file() {
	if begin_entry files "$1"; then
		if [ -f "$1" ]; then cp -a "$1" "$entry/original"; fi
		finish_entry "$1"
	fi
	put "$@"
}

undo_file_entry() {
	IFS= read -r target <"$entry/name"
	if [ -f "$entry/original" ]; then
		keep "$target"
		draft "$target"
		cp -a "$entry/original" "$new"
		mv -fT "$new" "$target"
	else
		discard "$target"
	fi
	rm -rf "$entry"
}

# undo_file PATH puts back the file that was there before, if there was one.
undo_file() {
	find_entry files "$1"
	undo_file_entry
}

# undo_all is for a host that leaves. Its packages stay, as Slipway's own do.
undo_all() {
	for entry in "$state"/host/files/*; do
		if [ -f "$entry/name" ]; then undo_file_entry; fi
	done
	for entry in "$state"/host/sysctls/*; do
		if [ -f "$entry/name" ]; then undo_sysctl_entry; fi
	done
	rm -rf "$state/host"
}
