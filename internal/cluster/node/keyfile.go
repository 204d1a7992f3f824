package node

import (
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// CompareKeyFile adds to a repair what puts back one of the cluster's keys or CAs.
//
// A program may have started on the wrong content, and runs on with it. The repaired file cannot show that,
// since it is again what it was. So each program that reads it is first marked as needing a restart.
func CompareKeyFile(snapshot host.Snapshot, file host.File, repair *host.Repair) {
	problem := file.Problem(snapshot)
	if problem == "" {
		return
	}
	var mark host.Script
	if snapshot.Files[file.Path].Content != pki.Redact(file.Content) {
		mark = markReaders(snapshot, file.Path)
	}
	repair.Add(problem, mark+host.Put(file))
}

// markReaders is a script after which every running program that reads the file needs a restart.
func markReaders(snapshot host.Snapshot, file string) host.Script {
	var script host.Script
	for _, c := range kubeadm.Components {
		if _, installed := snapshot.Files[c.ManifestPath()]; installed && c.ReadsSharedKey(file) {
			script += host.Script("put " + c.RepairNotePath() + ` 600 "$(stamp)"` + "\n")
		}
	}
	if file == cluster.CAPath {
		// Without the note of what it has loaded, the kubelet counts as running with other settings.
		script += "rm -f /run/slipway/" + cluster.KubeletUnit + ".loaded.*\n"
	}
	return script
}
