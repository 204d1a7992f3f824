package cluster

import (
	"path"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// sharedKeyPaths are the cluster's own keys and CAs that each component reads.
var sharedKeyPaths = map[Component][]string{
	APIServer:         {caPath, etcdCAPath, pkiDir + "/front-proxy-ca.crt", pkiDir + "/sa.key", pkiDir + "/sa.pub"},
	ControllerManager: {caPath, caKeyPath, pkiDir + "/front-proxy-ca.crt", pkiDir + "/sa.key"},
}

// repairNotePath holds the time of the last repair of a key that the component reads. Most hosts have no such file.
func (c Component) repairNotePath() string {
	return path.Join("/var/lib/slipway/keys-repaired", string(c))
}

// compareKeyFile adds to a repair what puts back one of the cluster's keys or CAs.
//
// A program may have started on the wrong content, and runs on with it. The repaired file cannot show that,
// since it is again what it was. So each program that reads it is first marked as needing a restart.
func compareKeyFile(snapshot host.Snapshot, file host.File, repair *host.Repair) {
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
	for _, c := range Components {
		if _, installed := snapshot.Files[c.manifestPath()]; installed && slices.Contains(sharedKeyPaths[c], file) {
			script += host.Script("put " + c.repairNotePath() + ` 600 "$(stamp)"` + "\n")
		}
	}
	if file == caPath {
		// Without the note of what it has loaded, the kubelet counts as running with other settings.
		script += "rm -f /run/slipway/" + kubeletUnit + ".loaded.*\n"
	}
	return script
}
