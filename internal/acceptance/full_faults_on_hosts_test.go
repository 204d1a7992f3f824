//go:build acceptance && full

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// faultyHosts is a cluster of the server h1 and the workers h2 and h3. On h3, /var/lib/kubelet is a link to a disk.
type faultyHosts struct{ *workspace }

func TestFullFaultsOnHosts(t *testing.T) {
	useHosts(t, "h1", "h2", "h3")
	on(t, "h3", `mkdir /mnt/data; mount --bind /var/lib/kubelet /mnt/data; umount /var/lib/kubelet
rmdir /var/lib/kubelet; ln -s /mnt/data /var/lib/kubelet; echo theirs >/mnt/data/notes`)
	config := layout{members: hosts("h1"), servers: hosts("h1"), workers: hosts("h2 h3")}
	f := faultyHosts{newWorkspace(t, config)}
	f.change(t, config)

	step(t, "a stray CNI configuration is moved aside", f.testStrayConfiguration)
	step(t, "pods that a stray CNI configuration has served are restarted", f.testStrayNetwork)
	step(t, "a copy of a manifest is moved aside, and others' static pods stay", f.testManifestCopy)
	step(t, "a deleted Node keeps its pod range", f.testDeletedNode)
	step(t, "a Node that has registered itself with another range gets a new pod network", f.testNewRange)
	step(t, "a crash loop has a line of its own", f.testCrashLoop)
	f.expectRepairs(t, []tampering{
		{
			name: "an emptied CNI plugin", host: "h2", script: ": >/opt/cni/bin/portmap", quiet: true,
			line: "h2: /opt/cni/bin/portmap is missing; want …",
		},
		{
			name: "leaked pod addresses", host: "h2", quiet: true,
			script: `cd /var/lib/cni/networks/pods; network=$(cut -d . -f 1-3 last_reserved_ip.0)
for n in $(seq 2 254); do [ -e $network.$n ] || printf 'dead%s\r\neth0' $n >$network.$n; done`,
			line: "h2: its pod range … is being used up by pods that are gone; want their addresses freed",
		},
		{
			name: "a plugin that a service mesh has left in our configuration", host: "h2",
			script: `sed -i 's/"type":"portmap"}/&,{"type":"istio-cni"}/' /etc/cni/net.d/10-kuberouter.conflist`,
			line:   "h2: /etc/cni/net.d/10-kuberouter.conflist needs CNI plugins that /opt/cni/bin lacks: istio-cni",
		},
	})
	step(t, "the operator's faults are named, and hold no repair back", f.testOperatorsFaults)
	step(t, "a node whose folder is a link to a disk is removed", func(t *testing.T) {
		config.workers = hosts("h2")
		f.testLinkedFolder(t, config)
	})
	t.Run("etcd's disk", testEtcdDiskFaults)
}

// runSleeper starts a pod on h2 for the length of the test, and returns its address.
func runSleeper(t *testing.T) string {
	t.Helper()
	t.Cleanup(func() { on(t, "h1", "kubectl delete pod sleeper --now --ignore-not-found") })
	on(t, "h1", `kubectl run sleeper --image=docker.io/library/busybox:1.37 --overrides='{"spec": {"nodeName": "h2"}}' \
-- sleep 100000; kubectl wait --timeout=3m --for=condition=Ready pod/sleeper`)
	return on(t, "h1", "kubectl get pod sleeper -o jsonpath='{.status.podIP}'")
}

const (
	rangeOfH2 = "kubectl get node h2 -o jsonpath='{.spec.podCIDR}'"
	// sleeperWorks passes if the pod has an address in its Node's range, and gets an answer from the DNS Service.
	sleeperWorks = `[ "$(kubectl get pod sleeper -o jsonpath='{.status.podIP}' | cut -d . -f 1-3)" = "$(` +
		rangeOfH2 + ` | cut -d . -f 1-3)" ] &&
kubectl exec sleeper -- timeout 3 nslookup -type=a kubernetes.default.svc.cluster.local.`
)

// expectPodsAfterCNIRestart holds that a new pod on h2 works once kube-router has read its Node again.
func (f faultyHosts) expectPodsAfterCNIRestart(t *testing.T) {
	t.Helper()
	on(t, "h2", "touch /run/before-restart")
	on(t, "h1", system+"delete pod -l k8s-app=kube-router --field-selector spec.nodeName=h2")
	until(t, "h2", "[ /etc/cni/net.d/10-kuberouter.conflist -nt /run/before-restart ]")
	runSleeper(t)
	until(t, "h1", sleeperWorks)
	f.expectEmptyPlan(t)
}

func (f faultyHosts) testStrayConfiguration(t *testing.T) {
	const flannel = `{"cniVersion": "0.3.1", "name": "cbr0", "plugins": [{"type": "flannel"}]}`
	feed(t, "h2", "cd /etc/cni/net.d; tee 10-flannel.conflist >99-later.conflist", flannel)
	f.expectDrift(t, "h2: /etc/cni/net.d/10-flannel.conflist takes the place of 10-kuberouter.conflist; …")
	f.repair(t)
	assert.Equal(t, on(t, "h2", "cat /var/lib/slipway/replaced/etc/cni/net.d/10-flannel.conflist.*"), flannel)
	on(t, "h2", "rm /etc/cni/net.d/99-later.conflist")
}

func (f faultyHosts) testStrayNetwork(t *testing.T) {
	feed(t, "h2", "cat >/etc/cni/net.d/05-other.conf", `{"cniVersion": "1.0.0", "name": "other", "type": "bridge",
"bridge": "other0", "isDefaultGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}`)
	contains(t, runSleeper(t), "10.88.0.")
	f.expectDrift(t, "h2: /etc/cni/net.d/05-other.conf takes the place of …")
	f.repair(t)
	until(t, "h1", sleeperWorks)
	on(t, "h2", "ip link delete other0")
}

func (f faultyHosts) testManifestCopy(t *testing.T) {
	feed(t, "h1", "cat >"+manifests+"theirs.yaml", `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "theirs"},
"spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 0,
"containers": [{"name": "theirs", "image": "docker.io/library/busybox:1.37", "command": ["sleep", "100001"]}]}}`)
	on(t, "h1", "cd "+manifests+"; sed s/--leader-elect=true/--leader-elect=false/ kube-scheduler.yaml >.new; "+
		"mv .new kube-scheduler.yaml.bak")
	const theirs, others = "pgrep -xf 'sleep 100001'", "pidof kube-apiserver kube-controller-manager kubelet"
	until(t, "h1", theirs+" && pgrep -f 'kube-schedule[r].*--leader-elect=false' && ss -lnt | grep -q :10259")
	before := on(t, "h1", theirs+"; "+others)
	f.expectDrift(t, "h1: "+manifests+"kube-scheduler.yaml.bak also defines the pod kube-scheduler, …")
	f.repair(t)
	contains(t, on(t, "h1", "ps -o args= -p $(pidof kube-scheduler)"), "--leader-elect=true")
	assert.Equal(t, on(t, "h1", theirs+"; "+others), before, "the other processes")
	on(t, "h1", "test -f /var/lib/slipway/replaced"+manifests+"kube-scheduler.yaml.bak.*; rm "+manifests+"theirs.yaml")
}

func (f faultyHosts) testDeletedNode(t *testing.T) {
	old := on(t, "h1", rangeOfH2)
	on(t, "h1", "kubectl delete node h2")
	contains(t, strings.Join(f.drift(t), "\n"), "h2: its Node is deleted; want it registered")
	f.repair(t)
	assert.Equal(t, on(t, "h1", rangeOfH2), old, "the pod range")
	f.expectPodsAfterCNIRestart(t)
}

func (f faultyHosts) testNewRange(t *testing.T) {
	old := on(t, "h1", rangeOfH2)
	on(t, "h1", "kubectl delete node h2")
	on(t, "h2", "systemctl restart kubelet")
	until(t, "h1", rangeOfH2+" | grep -q / && kubectl get node h2 | grep -q ' Ready '")
	given := on(t, "h1", rangeOfH2)
	assert.Assert(t, given != old, "the controller manager gave the same range again")
	contains(t, strings.Join(f.drift(t), "\n"),
		fmt.Sprintf("h2: its Node has the pod range %s, but kube-bridge has %s", given, old))
	f.repair(t)
	addresses := on(t, "h2", "ip -4 address show kube-bridge; ls /var/lib/cni/networks/pods")
	lacks(t, "h2's bridge and reservations", addresses, strings.TrimSuffix(old, "0/24"))
	f.expectPodsAfterCNIRestart(t)
}

func (f faultyHosts) testCrashLoop(t *testing.T) {
	on(t, "h1", "sed -i s/--leader-elect=true/--leader-elect=maybe/ "+manifests+"kube-scheduler.yaml")
	until(t, "h1", "grep -q maybe /var/log/pods/*scheduler*/*/3.log && ! pidof kube-scheduler")
	contains(t, strings.Join(f.drift(t), "\n"), "--leader-elect is maybe, want true",
		"h1: kube-scheduler is crash-looping (")
	f.repair(t)
}

func (f faultyHosts) testOperatorsFaults(t *testing.T) {
	on(t, "h2", `ip address add 10.244.200.1/24 dev eth0
cp /etc/resolv.conf /run/resolv.saved; echo 'nameserver 127.0.0.1' >/etc/resolv.conf
mount --bind /opt/cni/bin /opt/cni/bin; mount -o remount,bind,noexec /opt/cni/bin
mount --bind /etc/cni/net.d /etc/cni/net.d; mount -o remount,bind,ro /etc/cni/net.d
systemctl disable -q kubelet`)
	lasting := []string{
		"h2: its network 10.244.200.0/24 on eth0 overlaps pod_cidr 10.244.0.0/16",
		"h2: /etc/resolv.conf names a server on the loopback, which pods cannot use",
		"h2: /opt/cni/bin is mounted noexec, and programs must run from /opt/cni/bin",
		"h2: the disk is read-only at /etc/cni/net.d",
	}
	f.expectDrift(t, append([]string{"h2: kubelet is disabled; want it enabled"}, lasting...)...)
	// The apply ends with a new pod on the node that it has repaired, and that needs the plugins.
	on(t, "h2", "umount /opt/cni/bin")
	contains(t, f.must(t, "apply", "saved.tfplan"), "Not repaired")
	f.expectDrift(t, lasting[0], lasting[1], lasting[3])
	on(t, "h2", `ip address del 10.244.200.1/24 dev eth0; cat /run/resolv.saved >/etc/resolv.conf
umount /etc/cni/net.d`)
	f.expectEmptyPlan(t)
}

func (f faultyHosts) testLinkedFolder(t *testing.T, without layout) {
	on(t, "h3", "mkdir -p /srv/volume/part; echo precious >/srv/volume/part/data")
	// A drain leaves a DaemonSet's pod, and the kubelet mounts a subPath below its own folder.
	feed(t, "h1", "kubectl apply -f -", `{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "holder"},
"spec": {"selector": {"matchLabels": {"app": "holder"}}, "template": {"metadata": {"labels": {"app": "holder"}},
"spec": {"nodeSelector": {"kubernetes.io/hostname": "h3"},
"volumes": [{"name": "data", "hostPath": {"path": "/srv/volume"}}],
"containers": [{"name": "holder", "image": "docker.io/library/busybox:1.37", "command": ["sleep", "100000"],
"volumeMounts": [{"name": "data", "mountPath": "/data", "subPath": "part"}]}]}}}}`)
	until(t, "h3", "grep -q ' /mnt/data/pods/.*/volume-subpaths/' /proc/mounts")
	f.change(t, without)
	assert.Equal(t, on(t, "h3", "grep ' /mnt/data/' /proc/mounts || true"), "", "what is still mounted")
	assert.Equal(t,
		on(t, "h3", "mountpoint -q /mnt/data; { readlink /var/lib/kubelet; cat /srv/volume/part/data /mnt/data/notes; "+
			"ls /mnt/data | cut -d - -f 1,2; } | xargs"),
		"/mnt/data precious theirs notes slipway-aside", "the link, the volume's data, and the disk")
}

func testEtcdDiskFaults(t *testing.T) {
	config := layout{members: useHosts(t, "h4")}
	w := newWorkspace(t, config)
	w.change(t, config)
	// The lab has no small disks, so a tmpfs stands in for one.
	on(t, "h4", `systemctl stop etcd; mv /var/lib/etcd /srv/etcd; mkdir /var/lib/etcd
mount -t tmpfs -o size=300m,nr_inodes=100,mode=700 tmpfs /var/lib/etcd; cp -a /srv/etcd/. /var/lib/etcd
systemctl start etcd`)
	until(t, "h4", "etcdctl endpoint health")
	contains(t, w.expectEmptyPlan(t), "h4: /var/lib/etcd is in memory")
	for _, c := range []tampering{
		{
			name: "is full", script: "cat /dev/zero >/var/lib/etcd/filler || true",
			line: "h4: has less than 64 MiB free for /var/lib/etcd: the disk is full, or nearly",
		},
		{
			name: "is out of inodes", script: "for n in $(seq 100); do touch /var/lib/etcd/filler$n || break; done",
			line: "h4: the disk is out of inodes, or nearly, at /var/lib/etcd",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			on(t, "h4", c.script)
			w.expectDrift(t, c.line)
			on(t, "h4", "rm /var/lib/etcd/filler*")
			w.expectEmptyPlan(t)
		})
	}
}
