package node

import (
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestARepairedKeyMarksWhatReadsIt(t *testing.T) {
	snapshot := host.Snapshot{Files: map[string]host.ObservedFile{}}
	for _, c := range kubeadm.Components {
		snapshot.Files[c.ManifestPath()] = host.ObservedFile{}
	}
	for file, readers := range map[string][]string{
		cluster.PKIDir + "/sa.pub":             {"kube-apiserver"},
		cluster.PKIDir + "/sa.key":             {"kube-apiserver", "kube-controller-manager"},
		cluster.PKIDir + "/front-proxy-ca.key": nil,
		kubeadm.EtcdCAPath:                     {"kube-apiserver"},
		cluster.CAKeyPath:                      {"kube-controller-manager"},
		cluster.CAPath:                         {"kube-apiserver", "kube-controller-manager", "kubelet"},
	} {
		var marked []string
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet"} {
			if strings.Contains(string(markReaders(snapshot, file)), program) {
				marked = append(marked, program)
			}
		}
		assert.Check(t, slices.Equal(marked, readers), "a repair of %s marks %q, want %q", file, marked, readers)
	}
}
