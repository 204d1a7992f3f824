# shellcheck shell=sh
# Keeps the newest $1 snapshots, and prints their names.
snapshots() { find /backups -maxdepth 1 -name 'etcd-*Z.db' | sort -r; }
snapshots | tail -n "+$(($1 + 1))" | while read -r old; do rm -f "$old"; done
snapshots | sed 's,.*/,,'
