# shellcheck shell=sh

# in_pod UID SCRIPT runs a bash script in the network namespace of the pod with that UID.
# It first prints "age SECONDS" of the pod's process. It prints nothing if the pod does not run on this host.
in_pod() {
	# The kubelet names a pod's cgroup after its UID, with "_" for "-" under systemd.
	# shellcheck disable=SC2013 # The paths have no spaces.
	for path in $(grep -ls "pod$1" /proc/[0-9]*/cgroup); do
		process=${path%/cgroup}
		read -r status 2>/dev/null <"$process/stat" || continue
		# Any other process there is the container runtime, which is still at work.
		case $status in *" (pause) "*) ;; *) continue ;; esac
		script=$2
		read -r uptime _ </proc/uptime
		# shellcheck disable=SC2086 # Split into fields on purpose.
		set -- ${status##*) }
		echo "age $((${uptime%.*} - ${20} / 100))"
		nsenter --net="$process/ns/net" bash -c "$script"
		return
	done
}
