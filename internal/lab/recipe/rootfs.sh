#!/bin/sh
# mmdebstrap's last hook: turns the Debian system in $1 into a bare lab host.
set -eu
root=$1

# Fetch what the lab's apt repository offers, with what a bare host lacks to install it.
mkdir -p "$LAB_REPOSITORY/partial"
# shellcheck disable=SC2086 # a list of words
APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install --yes --download-only \
	-o Dir::Cache::Archives="$LAB_REPOSITORY" -o APT::Sandbox::User=root $LAB_PACKAGES
rm -r "$LAB_REPOSITORY/partial" "$LAB_REPOSITORY/lock"

chroot "$root" useradd --create-home --uid 1000 --shell /bin/bash --password '*' "$LAB_USER"
echo "$LAB_USER ALL=(ALL) NOPASSWD: ALL" >"$root/etc/sudoers.d/$LAB_USER"
chmod 440 "$root/etc/sudoers.d/$LAB_USER"

# Each host gets its own identity.
rm -f "$root"/etc/ssh/ssh_host_* "$root/var/lib/dbus/machine-id"
ln -s /etc/machine-id "$root/var/lib/dbus/machine-id"

# These would reach for the shared kernel, its clock or its devices, or only waste time.
for unit in systemd-udevd.service systemd-modules-load.service systemd-timesyncd.service \
	systemd-binfmt.service proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount \
	systemd-journald-audit.socket systemd-pstore.service systemd-random-seed.service \
	sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount \
	sys-fs-fuse-connections.mount dev-hugepages.mount getty.target console-getty.service \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer fstrim.timer \
	e2scrub_all.timer e2scrub_reap.service; do
	ln -sf /dev/null "$root/etc/systemd/system/$unit"
done

mkdir -p "$root/etc/systemd/journald.conf.d"
printf '[Journal]\nReadKMsg=no\nAudit=\nSystemMaxUse=256M\n' >"$root/etc/systemd/journald.conf.d/lab.conf"
