//go:build acceptance

package acceptance

import (
	"runtime"
	"testing"
)

const (
	manifests = "/etc/kubernetes/manifests/"
	system    = "kubectl -n kube-system "
)

func controlPlaneTamperings() []tampering {
	return []tampering{
		{
			name:   "manifest missing",
			host:   "h2",
			script: "rm " + manifests + "kube-scheduler.yaml",
			line:   "h2: " + manifests + "kube-scheduler.yaml is missing",
		},
		{
			name:   "manifest edited",
			host:   "h2",
			script: "sed -i s/--leader-elect=true/--leader-elect=maybe/ " + manifests + "kube-controller-manager.yaml",
			line:   "h2: " + manifests + "kube-controller-manager.yaml: --leader-elect is maybe, want true",
		},
		{
			name: "component crash-looping", host: "h3", undo: "systemctl stop squatter",
			do: func(t *testing.T) {
				on(t, "h3", "pkill -x kube-scheduler; systemd-run -q -u squatter -p Restart=always -p "+
					"StartLimitIntervalSec=0 /usr/sbin/sshd -D -o ListenAddress=127.0.0.1:10259")
				until(t, "h3", "if ss -lntp | grep -q ':10259.*kube-scheduler'; then pkill -x kube-scheduler; fi; "+
					"! pidof kube-scheduler && grep -q 'already in use' /var/log/pods/*scheduler*/*/*.log")
			},
			line: "h3: kube-scheduler is crash-looping (…address already in use…); want it running",
		},
		{
			name:   "API server not ready",
			host:   "h3",
			script: "kill -STOP $(pidof kube-apiserver)",
			line:   "h3: kube-apiserver is not ready (…); want it ready",
		},
		{
			name:   "admin.conf missing",
			host:   "h2",
			script: "rm /etc/kubernetes/admin.conf",
			line:   "h2: /etc/kubernetes/admin.conf is missing",
			quiet:  true,
		},
		{
			name:   "kube-proxy missing",
			host:   "h1",
			script: system + "delete daemonset kube-proxy",
			line:   "prod: DaemonSet kube-proxy is missing",
			quiet:  true,
		},
		{
			name:   "CoreDNS edited",
			host:   "h1",
			script: system + `patch configmap coredns -p '{"data": {"Corefile": ".:53 {\n}"}}'`,
			line:   "prod: ConfigMap coredns: data.Corefile has another value than the one wanted",
			quiet:  true,
		},
		{
			name:   "CoreDNS missing",
			host:   "h1",
			script: system + "delete service kube-dns",
			line:   "prod: Service kube-dns is missing",
			quiet:  true,
		},
		{
			name:   "CNI edited",
			host:   "h1",
			script: system + "set image daemonset/kube-router kube-router=docker.io/library/missing:1",
			line: "prod: DaemonSet kube-router: ….image is docker.io/library/missing:1, " +
				"want docker.io/cloudnativelabs/kube-router:v2.11.1",
			quiet: true,
		},
	}
}

func nodeTamperings() []tampering {
	oldContainerd := func(t *testing.T) {
		sendProgram(t, "h5",
			"https://github.com/containerd/containerd/releases/download/v1.7.36/"+
				"containerd-static-1.7.36-linux-"+runtime.GOARCH+".tar.gz",
			"tar -xzO bin/containerd", "/usr/local/bin/containerd")
	}
	return []tampering{
		{
			name:   "kubelet stopped",
			host:   "h4",
			script: "systemctl stop kubelet",
			line:   "h4: kubelet is not running; want it running",
		},
		{
			name:   "kubelet disabled",
			host:   "h2",
			script: "systemctl disable -q kubelet",
			line:   "h2: kubelet is disabled; want it enabled",
			quiet:  true,
		},
		{
			name:   "kubelet reconfigured",
			host:   "h4",
			script: "echo 'maxPods: 9' >>/var/lib/kubelet/config.yaml; systemctl restart kubelet",
			line:   "h4: /var/lib/kubelet/config.yaml: maxPods is set, want it unset",
		},
		{
			name:   "kubelet of another version",
			host:   "h4",
			script: "systemctl restart kubelet",
			line:   "h4: kubelet is v1.33.4; want v1.34.3",
			do:     func(t *testing.T) { sendProgram(t, "h4", kubeletURL("1.33.4"), "cat", "/usr/local/bin/kubelet") },
		},
		{
			name:   "containerd stopped",
			host:   "h5",
			script: "systemctl stop containerd",
			line:   "h5: containerd is not running; want it running",
		},
		{
			name:   "containerd disabled",
			host:   "h5",
			script: "systemctl disable -q containerd",
			line:   "h5: containerd is disabled; want it enabled",
			quiet:  true,
		},
		{
			name: "containerd reconfigured",
			host: "h5",
			script: "sed -i 's/SystemdCgroup = true/SystemdCgroup = false/' /etc/containerd/config.toml; " +
				"systemctl restart containerd",
			line: "h5: /etc/containerd/config.toml: SystemdCgroup is false, want true",
		},
		{
			name:  "containerd of another version",
			host:  "h5",
			do:    oldContainerd,
			line:  "h5: containerd is v1.7.36; want v2.3.8",
			quiet: true,
		},
		{
			name:   "ip_forward off",
			host:   "h4",
			script: "sysctl -qw net.ipv4.ip_forward=0",
			line:   "h4: sysctl net.ipv4.ip_forward is 0, want 1",
			quiet:  true,
		},
		{
			name:   "HAProxy down",
			host:   "h5",
			script: "systemctl stop slipway-haproxy",
			line:   "h5: slipway-haproxy is not running; want it running",
		},
		{
			name:   "HAProxy stale",
			host:   "h5",
			script: "sed -i '/server h3/d' /etc/slipway/haproxy.cfg; systemctl restart slipway-haproxy",
			line: "h5: /etc/slipway/haproxy.cfg: server is h1 10.77.0.11:6443 h2 10.77.0.12:6443, " +
				"want h1 10.77.0.11:6443 h2 10.77.0.12:6443 h3 10.77.0.13:6443; " +
				"the fallback has another value than the one wanted",
		},
		{
			name:   "CNI file missing",
			host:   "h5",
			script: "rm /etc/cni/net.d/*",
			line:   "h5: /etc/cni/net.d/10-kuberouter.conflist is missing",
			quiet:  true,
		},
		{
			name:   "Node deleted",
			host:   "h1",
			script: "kubectl delete node h5",
			line:   "h5: its Node is deleted; want it registered",
		},
		{
			// The status is set as the node controller would set it, after nearly a minute.
			name: "Node NotReady",
			host: "h1",
			do:   func(t *testing.T) { on(t, "h4", "kill -STOP $(pidof kubelet)") },
			script: `kubectl patch node h4 --subresource=status -p '{"status": {"conditions": [{"type": ` +
				`"Ready", "status": "Unknown", "message": "Kubelet stopped posting node status."}]}}'`,
			line: "h4: is NotReady (Kubelet stopped posting node status); want it Ready",
		},
		{
			name:   "label changed",
			host:   "h1",
			script: "kubectl label node h4 --overwrite tier=db",
			line:   `h4: label tier is "db", want "web"`,
			quiet:  true,
		},
		{
			name: "taint removed", host: "h1", script: "kubectl taint node h5 dedicated-",
			line: "h5: taint dedicated=web:PreferNoSchedule is missing, want it set", quiet: true,
		},
	}
}

func testTenAtOnce(t *testing.T, w *workspace) {
	cases := []tampering{
		{host: "h1", script: "rm /etc/etcd.env; systemctl stop etcd", line: "h1: /etc/etcd.env is missing"},
		{
			host:   "h3",
			script: "chmod 666 " + etcdSSL + "ca-key.pem",
			line:   "h3: " + etcdSSL + "ca-key.pem has mode 0666, want 0600",
		},
		{host: "h3", script: "rm /etc/kubernetes/pki/sa.pub", line: "h3: /etc/kubernetes/pki/sa.pub is missing"},
	}
	for _, c := range append(controlPlaneTamperings(), nodeTamperings()...) {
		switch c.name {
		case "manifest missing",
			"CoreDNS missing",
			"kubelet stopped",
			"kubelet disabled",
			"containerd disabled",
			"ip_forward off",
			"label changed":
			cases = append([]tampering{c}, cases...)
		}
	}
	var lines []string
	for _, c := range cases {
		c.commit(t)
		lines = append(lines, c.line)
	}
	if len(lines) != 10 {
		t.Fatalf("there are %d tamperings, want 10", len(lines))
	}
	until(t, "h1", "kubectl get --raw /readyz")
	w.expectDrift(t, lines...)
	w.repair(t)
}
