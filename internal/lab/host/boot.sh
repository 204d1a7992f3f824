#!/bin/sh
# Process 1 of a lab host, until it becomes systemd. $1 is its address, $2 the gateway.
set -eu

# The kernel is shared, so only the settings of the host's own network may change.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

mkdir /run/lab
# fake PATH TEXT hides a kernel file behind a plain one.
fake() {
	file=/run/lab/$(basename "$1")
	echo "$2" >"$file"
	mount --bind "$file" "$1"
}
# The kubelet will not start unless it can write these.
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops \
	kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
	fake "/proc/sys/$name" "$(cat "/proc/sys/$name")"
done
# These would describe the machine, and not the host.
fake /proc/sys/kernel/random/boot_id "$(cat /proc/sys/kernel/random/uuid)"
[ ! -e /proc/swaps ] || fake /proc/swaps "$(head -n 1 /proc/swaps)"
uuid=/sys/class/dmi/id/product_uuid
[ ! -e $uuid ] || fake $uuid "$(sed -E 's/(.{8})(.{4})(.{4})(.{4})/\1-\2-\3-\4-/' /etc/machine-id)"

mount --make-rshared /

# A new namespace inherits this from the machine; a bare host does not forward.
echo 0 >/proc/sys/net/ipv4/ip_forward
ip address add "$1/24" dev eth0
ip link set eth0 up
ip route add default via "$2"

exec /sbin/init
