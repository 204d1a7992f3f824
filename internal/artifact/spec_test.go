package artifact

import (
	"strings"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// These are written out as upstream's release scripts name them. No test requests them.
func TestUpstreamURLs(t *testing.T) {
	for _, c := range []struct {
		component                        Component
		version, folder, file, checksums string
	}{
		{Etcd, "3.6.17", "github.com/etcd-io/etcd/releases/download/v3.6.17", "etcd-v3.6.17-linux-ARCH.tar.gz",
			"SHA256SUMS"},
		{Kubeadm, "1.34.3", "dl.k8s.io/release/v1.34.3/bin/linux/ARCH", "kubeadm", "kubeadm.sha256"},
		{Kubelet, "1.22.4", "dl.k8s.io/release/v1.22.4/bin/linux/ARCH", "kubelet", "kubelet.sha256"},
		{Kubectl, "1.34.3", "dl.k8s.io/release/v1.34.3/bin/linux/ARCH", "kubectl", "kubectl.sha256"},
		{Containerd, "2.2.10", "github.com/containerd/containerd/releases/download/v2.2.10",
			"containerd-static-2.2.10-linux-ARCH.tar.gz", "containerd-static-2.2.10-linux-ARCH.tar.gz.sha256sum"},
		{Runc, "1.4.1", "github.com/opencontainers/runc/releases/download/v1.4.1", "runc.ARCH", "runc.sha256sum"},
		{CNIPlugins, "1.9.1", "github.com/containernetworking/plugins/releases/download/v1.9.1",
			"cni-plugins-linux-ARCH-v1.9.1.tgz", "cni-plugins-linux-ARCH-v1.9.1.tgz.sha256"},
		{Crictl, "1.34.0", "github.com/kubernetes-sigs/cri-tools/releases/download/v1.34.0",
			"crictl-v1.34.0-linux-ARCH.tar.gz", "crictl-v1.34.0-linux-ARCH.tar.gz.sha256"},
	} {
		for _, arch := range []string{"amd64", "arm64"} {
			spec := Spec{c.component, compat.MustParse(c.version), Arch(arch)}
			url := func(name string) string { return strings.ReplaceAll("https://"+c.folder+"/"+name, "ARCH", arch) }
			if spec.URL() != url(c.file) || spec.ChecksumURL() != url(c.checksums) {
				t.Errorf("%s: got %s and %s", spec, spec.URL(), spec.ChecksumURL())
			}
			if got := must(newSource("", nil)).locate(spec.release().file); got != url(c.file) {
				t.Errorf("%s: the default source has it at %s", spec, got)
			}
		}
	}
}

func TestArchOf(t *testing.T) {
	for machine, want := range map[string]Arch{"x86_64": AMD64, "aarch64": ARM64, "arm64": ARM64, "armv7l": "",
		"": ""} {
		if got, ok := ArchOf(machine); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %t", machine, got, ok)
		}
	}
}
