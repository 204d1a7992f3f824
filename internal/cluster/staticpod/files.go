package staticpod

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/node"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const filesProbe host.Probe = "files " + cluster.FilesDir + "/*\n"

// File is one of the user's files for the API servers.
type File struct {
	Name, Content string
	// Unread is set in a refresh whose source has moved, so that the content cannot be judged.
	Unread bool
}

func (f File) onHost() host.File {
	return host.File{Path: path.Join(cluster.FilesDir, f.Name), Content: f.Content, Mode: host.Private}
}

// Files are all of the user's files, sorted by name.
type Files []File

// Digest sums up the files, and is empty where there are none. Running pods hold it, so its input must stay as it is.
func (files Files) Digest() string {
	var text strings.Builder
	for _, file := range files {
		text.WriteString(file.Name + "\x00" + file.Content + "\x00")
	}
	if text.Len() == 0 {
		return ""
	}
	return cluster.Digest(text.String())
}

func (files Files) anyUnread() bool {
	return slices.ContainsFunc(files, func(f File) bool { return f.Unread })
}

// undeclared lists the paths of the host's files that are not among these.
func (files Files) undeclared(snapshot host.Snapshot) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(snapshot.Files)), func(name string) bool {
		return path.Dir(name) != cluster.FilesDir ||
			slices.ContainsFunc(files, func(f File) bool { return f.onHost().Path == name })
	})
}

// problem says how the host's files, or the digest that its API server started with, differ from these.
// It shows no content, since any may be secret.
func (files Files) problem(snapshot host.Snapshot, startedWith string) string {
	for _, file := range files {
		wanted := file.onHost()
		observed, exists := snapshot.Files[wanted.Path]
		if !exists {
			return wanted.Path + " is missing"
		}
		if !file.Unread && observed.Reveal() != file.Content {
			return wanted.Path + " differs from what is declared"
		}
		if problem := host.AccessProblem(wanted.Path, observed, wanted.Mode); problem != "" {
			return problem
		}
	}
	if undeclared := files.undeclared(snapshot); len(undeclared) > 0 {
		return undeclared[0] + " is not declared; want it removed"
	}
	if !files.anyUnread() && startedWith != files.Digest() {
		return string(kubeadm.APIServer) + " was started with other files; want it restarted"
	}
	return ""
}

// writeScript makes these the host's files.
// It runs only in the API server's own turn to restart, so that a bad file never reaches more than one host.
func (files Files) writeScript(snapshot host.Snapshot) host.Script {
	var script host.Script
	for _, name := range files.undeclared(snapshot) {
		script += host.Call("keep_copy", name) + host.Call("rm", "-f", name)
	}
	for _, file := range files {
		wanted := file.onHost()
		// The old text may be the last copy of a key.
		if old, exists := snapshot.Files[wanted.Path]; exists && old.Reveal() != file.Content {
			script += host.Call("keep_copy", wanted.Path) + host.Call("rm", "-f", wanted.Path)
		}
		script += host.Put(wanted)
	}
	return script
}

// CheckFiles refuses a change of the files while a host would miss it.
// A server that came back without a new encryption key could not read what the others have written.
func CheckFiles(g *node.Group, files Files) (plan converge.Plan) {
	outdated := func(n *node.Node) bool {
		pod, installed := kubeadm.ParsePod(n.Files[kubeadm.APIServer.ManifestPath()].Content)
		return n.Stays() && installed && pod.Labels[filesLabel] != files.Digest()
	}
	if !g.Any(outdated) || files.anyUnread() {
		return plan
	}
	for _, n := range g.Where(func(n *node.Node) bool { return !n.Usable && !n.Leaving }) {
		plan.Report(n.Refuse("bring it back or remove it, and then change the files",
			"would miss a change of the API servers' files"))
	}
	return converge.WithKind(FindingMissedFiles, plan)
}
