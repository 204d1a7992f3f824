package custom

import (
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// answered is a snapshot whose answer has the lines, in which " | " stands for a tab.
func answered(lines ...string) host.Snapshot {
	output := strings.ReplaceAll(strings.Join(lines, "\n"), " | ", "\t") + "\n"
	return host.Snapshot{Answers: map[string]host.Answer{answerName: {Output: output, OK: true}}}
}

func problems(spec Spec, snapshot host.Snapshot) (texts []string) {
	for _, problem := range spec.Compare(snapshot, "").Problems {
		texts = append(texts, problem.Text)
	}
	return texts
}

func TestAHostWithoutABlockHasNoDrift(t *testing.T) {
	assert.Check(t, !Spec{}.Compare(host.Snapshot{}, "").Configures())
}

func TestEachDifferenceIsNamedInTheOrderOfItsRepair(t *testing.T) {
	spec := Spec{
		Packages: []string{"a", "b"}, Modules: []string{"m"}, Sysctls: map[string]string{"x.y": "1  2", "x.z": "3"},
		Files: []File{
			{Path: "/etc/a b", Mode: 0o600, Digest: "ab", Content: "secret"},
			{Path: "/etc/c", Mode: 0o600, Digest: "ab"},
			{Path: "/etc/d", Mode: 0o600, Digest: "ab"},
		},
	}
	assert.DeepEqual(t, problems(spec, answered(
		"own-file | /etc/old", "own-sysctl | x.old", "own-package | old", "own-package | a", "own-sysctl | x.y",
		"installed | a", "module | m | loadable", "sysctl | x.y | 1 | 2", "sysctl | x.z | 4",
		"file | /etc/a b | 600 0 cd -", "file | /etc/c | 644 0 abcd -", "file | /etc/d | 600 0 abcd -",
	)), []string{
		"/etc/old is no longer declared; want it undone",
		"sysctl x.old is no longer declared; want it undone",
		"the package old is no longer declared; want it removed",
		"lacks the packages b; want them installed",
		"/etc/a b is not what its block declares",
		"/etc/c has mode 0644, want 0600",
		"the kernel module m is not loaded",
		"sysctl x.z is 4, want 3",
		modulesPath + " is missing",
		sysctlsPath + " is missing",
	})
}

func TestWhatAPackageOrAModuleMayBringIsNoObstacle(t *testing.T) {
	spec := Spec{Packages: []string{"a"}, Modules: []string{"m"}, Sysctls: map[string]string{"x.y": "1"}}
	assert.DeepEqual(t, spec.Obstacles(answered("module | m | absent")), []string(nil))
	assert.DeepEqual(t, spec.Obstacles(answered("installed | a", "module | m | absent")),
		[]string{"cannot load the kernel module m"})
	assert.DeepEqual(t, spec.Obstacles(answered("module | m | loaded")), []string{"its kernel has no sysctl x.y"})
	assert.DeepEqual(t, spec.Obstacles(answered("module | m | loaded", "sysctl | x.y | 1", "read-only | x.y")),
		[]string(nil))
}

func TestWhichPathsAreTheUsers(t *testing.T) {
	for name, allowed := range map[string]bool{
		"/etc/multipath.conf": true, "/etc/containerd/conf.d/a.toml": true, "/etc/kubernetes.d/a": true,
		"etc/a": false, "/etc/../etc/kubernetes/a": false, "/etc/a/": false, "/etc/a\nb": false, "/": false,
		"/etc/kubernetes/manifests/a.yaml": false, "/etc/systemd/system/kubelet.service.d/a.conf": false,
		"/proc/sys/vm/swappiness": false, sysctlsPath: false, modulesPath: false,
		"/usr/lib/systemd/system/etcd.service.d/a.conf": false, "/etc/systemd/system/etcd-defrag.timer": true,
		"/usr/local/bin/kubelet": false, "/usr/local/bin/runsc": true,
	} {
		assert.Equal(t, CheckPath(name) == nil, allowed, name)
	}
	assert.Equal(t, sysctlPath("net.ipv4.conf.eth0/100.rp_filter"), "/proc/sys/net/ipv4/conf/eth0.100/rp_filter")
}
