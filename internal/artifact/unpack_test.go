package artifact

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func specOf(c Component) Spec { return Spec{c, compat.MustParse("1.2.3"), ARM64} }

func TestFetchKeepsOnlyPrograms(t *testing.T) {
	const etcd = "etcd-v1.2.3-linux-arm64/"
	for _, c := range []struct {
		component     Component
		content, want string
	}{
		{Etcd, tgzOf(etcd, etcd+"etcdutl", etcd+"etcd", etcd+"etcdctl", etcd+"README-etcdctl.md",
			etcd+"Documentation/etcd-docs"), "etcd etcdctl etcdutl"},
		{Containerd, tgzOf("bin/", "bin/ctr", "bin/containerd", "bin/containerd-stress",
			"bin/containerd-shim-runc-v2"), "containerd containerd-shim-runc-v2 ctr"},
		{CNIPlugins, tgzOf("./", "./bridge", "./README.md", "./LICENSE", "./host-local", "./loopback", "./portmap",
			"./link -> bridge"), "bridge host-local loopback portmap"},
		{Crictl, tgzOf("crictl"), "crictl"},
		{Runc, "runc", "runc"},
		{Kubelet, "kubelet", "kubelet"},
	} {
		t.Run(string(c.component), func(t *testing.T) {
			spec := specOf(c.component)
			s := newStore(t, publish(t, spec, c.content))
			wantPrograms(t, s, spec, c.want)

			check(os.RemoveAll(s.options.Source))
			wantPrograms(t, s, spec, c.want)
		})
	}
}

func TestFetchRefusesBadArchives(t *testing.T) {
	spec := specOf(Crictl)
	for _, c := range []struct{ name, content, want string }{
		{"a path that climbs", tgzOf("crictl", "../../crictl"), `the entry "../../crictl" points outside the archive`},
		{"an absolute path", tgzOf("/crictl"), `the entry "/crictl" points outside the archive`},
		{"a link for a program", tgzOf("crictl -> elsewhere"), "the archive lacks the program crictl"},
		{"no archive", "<html>Sign in</html>", "gzip: invalid header"},
		{"too much once unpacked", tgzOf("crictl", "a", "b", "c", "d"), "larger than the limit of 4096 bytes"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newStore(t, publish(t, spec, c.content))
			s.limits.unpacked = 4096
			wantFailure(t, s, spec, "unpacking", c.want)
		})
	}
}

func FuzzUntar(f *testing.F) {
	f.Add(tarOf("./bridge", "../a"))
	f.Add(tarOf("up -> ..", "up/a", `..\a`))
	f.Fuzz(func(t *testing.T, archive []byte) {
		parent := t.TempDir()
		dir := filepath.Join(parent, "entry")
		check(os.Mkdir(dir, 0o700))
		_, _ = untar(bytes.NewReader(archive), release{programs: "*"}, dir, 1<<20)

		if beside := must(os.ReadDir(parent)); len(beside) != 1 {
			t.Errorf("wrote outside its folder: %v", beside)
		}
		for _, entry := range must(os.ReadDir(dir)) {
			if !entry.Type().IsRegular() {
				t.Errorf("wrote %v", entry)
			}
		}
	})
}
