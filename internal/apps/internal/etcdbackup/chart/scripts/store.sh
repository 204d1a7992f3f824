# shellcheck shell=sh
# Copies the draft to the volume, and gives it its name only once the copy is verified.
umask 077
chmod 700 /backups
if [ -n "$MARKER" ] && ! grep -qaF "$MARKER" /draft/snapshot.db; then
	echo "error: etcd has lost its data, and a snapshot of that must not replace the good ones" >&2
	exit 1
fi
find /backups -name '.draft-*' -mmin +60 -exec rm -f {} +
copy=/backups/.draft-$(hostname)
trap 'rm -f "$copy"' EXIT
cp /draft/snapshot.db "$copy"
sync "$copy"
# etcd ends a snapshot with the SHA-256 of all that comes before.
computed=$(head -c $(($(stat -c %s "$copy") - 32)) "$copy" | sha256sum | cut -c 1-64)
if [ "$computed" != "$(tail -c 32 "$copy" | od -An -v -tx1 | tr -d ' \n')" ]; then
	echo "error: the snapshot does not match its checksum" >&2
	exit 1
fi
name=/backups/etcd-$(date -u +%Y%m%dT%H%M%SZ).db
mv "$copy" "$name"
echo "$name" >/draft/name
# While after_command fails, snapshots stay for longer, but not until the disk is full.
sh -eu /scripts/prune.sh $((4 * KEEP))
