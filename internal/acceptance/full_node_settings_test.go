//go:build acceptance && full

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// settingsScene has a server on h5, and a pool on h6 and h7.
type settingsScene struct {
	w    *workspace
	base layout
}

func (s settingsScene) withPool(settings string) layout {
	s.base.pool = settings
	return s.base
}

func (s settingsScene) withPlane(settings string) layout {
	s.base.plane = settings
	return s.base
}

func TestFullProductionNodes(t *testing.T) {
	all := useHosts(t, "h5", "h6", "h7")
	s := settingsScene{base: layout{members: all[:1], servers: all[:1], workers: all[1:]}}
	s.w = newWorkspace(t, s.base)
	s.w.apply(t)
	t.Run("labels and taints", s.testLabels)
	t.Run("the host block", s.testHostBlock)
	t.Run("containerd's settings", s.testContainerd)
	t.Run("DNS", s.testDNS)
	t.Run("kube-proxy's settings", s.testKubeProxy)
	t.Run("workers reboot in turn", func(t *testing.T) { testRebootOfWorkers(t, s.w, s.withPool) })
	t.Run("a host that leaves keeps no file of its block", func(t *testing.T) {
		s.w.put(t, "secret", "sesame")
		config := s.withPool("host {\nfile {\npath = \"/etc/secret\"\nsource = \"secret\"\n}\n}")
		s.w.change(t, config)
		config.workers = hosts("h6")
		s.w.change(t, config)
		assert.Equal(t, on(t, "h7", "grep -rl sesame /etc /var/lib/slipway || true"), "")
	})
}

func (s settingsScene) testLabels(t *testing.T) {
	config := s.withPlane(`labels = { tier = "core" }` + "\n" + `taints = ["core=1:PreferNoSchedule"]`)
	config.pool = `labels = { zone = "a" }` + "\n" + `node_labels = { h7 = { zone = "b", rack = "1" } }`
	s.w.change(t, config)
	const nodes = `kubectl get nodes -o jsonpath='{range .items[*]}{..labels.tier}{..labels.zone}{..labels.rack}` +
		`{.spec.taints[?(@.key=="core")].value},{end}'`
	assert.Equal(t, on(t, "h5", nodes), "core1,a,b1,")
	s.w.change(t, s.base)
	assert.Equal(t, on(t, "h5", nodes), ",,,")
}

// oddPath is text in every script that it passes through.
const oddPath = `/etc/it's a "$(file)" *`

const hostBlock = `host {
  packages = ["socat"]
  modules  = ["nf_conntrack"]
  sysctls  = { "net.core.somaxconn" = "%s", "net.ipv4.ip_local_port_range" = "20000   50000" }
  file {
    path    = "/etc/issue"
    content = "$(reboot) 'as text'\n"
  }
  file {
    path   = %q
    source = "secret.txt"
  }
}`

func (s settingsScene) testHostBlock(t *testing.T) {
	w := s.w
	block := func(backlog string) layout { return s.withPool(fmt.Sprintf(hostBlock, backlog, oddPath)) }
	const state = `set +e; cat /etc/issue /proc/sys/net/core/somaxconn /proc/sys/net/ipv4/ip_local_port_range
command -v socat; cat /etc/it?s*; ls /etc/sysctl.d /etc/modules-load.d; true`
	before, running := on(t, "h7", state), started(t, "kubelet containerd", "h6", "h7")
	w.put(t, "secret.txt", "\ufeffopen\r\nsesame\r\n")

	w.write(t, s.withPool(`host {
  modules = ["no_such_module"]
  sysctls = { "vm.max_map_count" = "262145" }
  file {
    path    = "/etc/apt"
    content = ""
  }
}`))
	w.expectRefusal(t, "cannot load the kernel module no_such_module", "vm.max_map_count is read-only",
		"/etc/apt is a folder")

	// A value that the kernel rejects stops at the first host, however often apply is run.
	w.write(t, block("many"))
	for range 2 {
		w.expectFailure(t, "apply -auto-approve", "h6: change the host's settings", "does not take many")
	}
	assert.Equal(t, on(t, "h7", state), before, "the second host")

	w.write(t, block("5000"))
	contains(t, w.must(t, "plan"), "update packages, modules, sysctls and files")
	t.Log(finished(w.change(t, block("5000"))))
	contains(t, on(t, "h7", state), "$(reboot) 'as text' 5000 20000 50000 /usr/bin/socat open sesame")
	assert.Equal(t, on(t, "h7", "cat /etc/it?s*"), "open\nsesame", "a source with a byte order mark and CRLF")
	assert.Equal(t, on(t, "h7", "stat -c %a /etc/issue /etc/it?s* | xargs"), "644 600")
	lacks(t, "the state", w.read(t, "terraform.tfstate"), "sesame")

	on(t, "h7", "echo 1 >/proc/sys/net/core/somaxconn; dpkg --remove socat")
	on(t, "h7", `for file in /etc/it?s*; do echo edited >"$file"; done`)
	w.expectDrift(t, "h7: sysctl net.core.somaxconn is 1, want 5000", "h7: "+oddPath+" is not what its block declares",
		"h7: lacks the packages socat; want them installed")
	w.repair(t)

	w.put(t, "secret.txt", "changed")
	w.change(t, block("5000"))
	assert.Equal(t, on(t, "h6", "cat /etc/it?s*"), "changed")

	w.change(t, s.base)
	assert.Equal(t, on(t, "h7", state), before, "the host without the block")
	assert.Equal(t, started(t, "kubelet containerd", "h6", "h7"), running, "what runs")
}

const runtimeSettings = `containerd {
  extra_config = <<-END
    [plugins."io.containerd.cri.v1.runtime".containerd.runtimes.other]
    %s = "io.containerd.runc.v2"
  END
}`

func (s settingsScene) testContainerd(t *testing.T) {
	w := s.w
	w.write(t, s.withPool(fmt.Sprintf(runtimeSettings, "runtime_tpye")))
	w.expectRefusal(t, "would ignore the unknown setting", "runtime_tpye")

	config := s.withPool(fmt.Sprintf(runtimeSettings, "runtime_type"))
	contains(t, w.change(t, config), "h6: restart containerd: done", "h7: restart containerd: done")
	feed(t, "h5", "kubectl create -f -", `
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: other}
handler: other
---
apiVersion: v1
kind: Pod
metadata: {name: other}
spec:
  runtimeClassName: other
  restartPolicy: Never
  containers: [{name: other, image: "docker.io/library/busybox:1.37", command: ["true"]}]
`)
	until(t, "h5", "kubectl get pod other | grep -q Completed")
	on(t, "h5", "kubectl delete pod other")

	// A stand-in for NVIDIA's operator: it adds a drop-in, imports it in the file, and restarts containerd.
	on(t, "h6", `mkdir -p /etc/containerd/conf.d; cd /etc/containerd
printf 'version = 3\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.nvidia]\n%s\n' \
  'runtime_type = "io.containerd.runc.v2"' >conf.d/99-nvidia.toml
sed -i -e '1c imports = ["/etc/containerd/conf.d/*.toml"]' -e "s/'/\"/g" config.toml
systemctl restart containerd`)
	until(t, "h6", "crictl info | grep -q nvidia")
	w.expectEmptyPlan(t)

	w.change(t, s.base)
	on(t, "h6", `crictl info | grep -q nvidia && ! crictl info | grep -q '"other"'`)
	lacks(t, "the file", on(t, "h7", "cat /etc/containerd/config.toml"), "other")
}

// dnsSettings forwards two zones to a second server block, which is a stand-in for a company's name server.
const dnsSettings = `dns {
  replicas = 3
  hosts    = { "registry.example" = "192.0.2.7" }
  %s
  extra_config = <<-END
    .:5353 {
      %s IN A {
        answer "{{ .Name }} 60 IN A 192.0.2.53"
      }
    }
  END
}`

func (s settingsScene) testDNS(t *testing.T) {
	w := s.w
	on(t, "h5", `kubectl create deployment asker --image=docker.io/library/busybox:1.37 -- sleep 9999
kubectl -n kube-system expose deployment coredns --name corporate --cluster-ip 10.96.0.53 --protocol UDP \
  --port 53 --target-port 5353
kubectl rollout status deployment asker`)
	answers := func(name, address string) string {
		return "kubectl exec deployment/asker -- nslookup -type=a " + name + ". | grep -q " + address
	}
	const pods = "kubectl -n kube-system get pods -l k8s-app=kube-dns -o jsonpath='{..containerID}'"
	before := on(t, "h5", pods)
	w.write(t, s.withPlane(fmt.Sprintf(dnsSettings, "", "no_such_plugin")))
	w.expectFailure(t, "apply -auto-approve", "CoreDNS rejects the new Corefile", "no_such_plugin")
	assert.Equal(t, on(t, "h5", pods), before, "CoreDNS")
	lacks(t, "the Corefile", on(t, "h5", "kubectl -n kube-system get configmap coredns -o yaml"), "no_such_plugin")

	w.change(t, s.withPlane(fmt.Sprintf(dnsSettings, `forward = { "corp.example" = ["10.96.0.53"] }`, "template")))
	until(t, "h5", answers("wiki.corp.example", "192.0.2.53"))
	until(t, "h5", answers("registry.example", "192.0.2.7"))
	on(t, "h5", "! "+answers("elsewhere.example", "192.0.2.53"))
	on(t, "h5", "kubectl -n kube-system scale deployment coredns --replicas 1")
	contains(t, strings.Join(w.drift(t), "\n"), "Deployment coredns: spec.replicas is 1, want 3")
	w.repair(t)

	w.change(t, s.withPlane(fmt.Sprintf(dnsSettings, `upstreams = ["10.96.0.53:53"]`, "template")))
	until(t, "h5", answers("elsewhere.example", "192.0.2.53"))

	w.change(t, s.base)
	lacks(t, "the Corefile", on(t, "h5", "kubectl -n kube-system get configmap coredns -o yaml"), "192.0.2")
	assert.Equal(t, on(t, "h5", "kubectl -n kube-system get deployment coredns -o jsonpath='{.spec.replicas}'"), "2")
	on(t, "h5", "kubectl delete deployment asker")
}

func (s settingsScene) testKubeProxy(t *testing.T) {
	const settings = `kube_proxy {
  extra_config = yamlencode({ ipvs = { strictARP = true }, metricsBindAddress = "0.0.0.0:10249" })
}`
	s.w.write(t, s.withPlane(settings))
	contains(t, s.w.must(t, "plan"), "roll DaemonSet kube-proxy")
	s.w.change(t, s.withPlane(settings))
	contains(
		t,
		on(t, "h5", "kubectl -n kube-system get configmap kube-proxy -o yaml"),
		"strictARP: true",
		"maxPerCore: 0",
	)
	until(t, "h7", "ss -lnt | grep -qE '(\\*|0.0.0.0):10249'")
	s.w.change(t, s.base)
	until(t, "h7", "ss -lnt | grep -q 127.0.0.1:10249")
}
