package cluster

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// The folders that an API server sees when it has files: theirs, and one that it may write logs to.
const (
	FilesDir = kubernetesDir + "/files"
	LogsDir  = "/var/log/kubernetes"
)

// filesLabel, on the API server's pod, sums up the files that it was started with.
const filesLabel = "slipway/files"

// File is one of the user's. Unread is set in a refresh whose source has moved, so that its content cannot be judged.
type File struct {
	Name, Content string
	Unread        bool
}

func (f File) onHost() host.File {
	return host.File{Path: path.Join(FilesDir, f.Name), Content: f.Content, Mode: host.Private}
}

type hostPathMount struct {
	Name      string `json:"name"`
	HostPath  string `json:"hostPath"`
	MountPath string `json:"mountPath"`
	ReadOnly  bool   `json:"readOnly"`
	PathType  string `json:"pathType"`
}

func (s ControlPlaneSpec) volumes() []hostPathMount {
	if len(s.Files) == 0 {
		return nil
	}
	return []hostPathMount{
		{"files", FilesDir, FilesDir, true, "DirectoryOrCreate"},
		{"logs", LogsDir, LogsDir, false, "DirectoryOrCreate"},
	}
}

func filesProbe() host.Probe { return host.Probe("files " + FilesDir + "/*\n") }

// filesDigest is empty where there are none.
func (s ControlPlaneSpec) filesDigest() string {
	var text strings.Builder
	for _, file := range s.Files {
		text.WriteString(file.Name + "\x00" + file.Content + "\x00")
	}
	if text.Len() == 0 {
		return ""
	}
	return shortDigest(text.String())
}

func (s ControlPlaneSpec) undeclaredFiles(snapshot host.Snapshot) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(snapshot.Files)), func(name string) bool {
		return path.Dir(name) != FilesDir ||
			slices.ContainsFunc(s.Files, func(f File) bool { return f.onHost().Path == name })
	})
}

// filesProblem shows no content, since any may be secret.
func (s ControlPlaneSpec) filesProblem(snapshot host.Snapshot, started string) string {
	unread := false
	for _, file := range s.Files {
		wanted := file.onHost()
		found, exists := snapshot.Files[wanted.Path]
		switch unread = unread || file.Unread; {
		case !exists:
			return wanted.Path + " is missing"
		case !file.Unread && found.Reveal() != file.Content:
			return wanted.Path + " differs from what is declared"
		case host.AccessProblem(wanted.Path, found, wanted.Mode) != "":
			return host.AccessProblem(wanted.Path, found, wanted.Mode)
		}
	}
	if undeclared := s.undeclaredFiles(snapshot); len(undeclared) > 0 {
		return undeclared[0] + " is not declared; want it removed"
	}
	if !unread && started != s.filesDigest() {
		return string(APIServer) + " was started with other files; want it restarted"
	}
	return ""
}

// writeFiles is for the API server's own turn to restart, so that a bad file never reaches more than one host.
func (s ControlPlaneSpec) writeFiles(snapshot host.Snapshot) host.Script {
	var script host.Script
	for _, name := range s.undeclaredFiles(snapshot) {
		script += host.Call("keep_copy", name) + host.Call("rm", "-f", name)
	}
	for _, file := range s.Files {
		wanted := file.onHost()
		// The old text may be the last copy of a key.
		if found, exists := snapshot.Files[wanted.Path]; exists && found.Reveal() != file.Content {
			script += host.Call("keep_copy", wanted.Path) + host.Call("rm", "-f", wanted.Path)
		}
		script += host.Put(wanted)
	}
	return script
}

// checkFiles lets no server miss a change: one that came back without a new key could not read what the others have written.
func (r *planeReview) checkFiles() {
	outdated := func(n *node) bool {
		pod, running := parsePod(n.Files[APIServer.manifestPath()].Content)
		return n.stays() && running && pod.Labels[filesLabel] != r.plane.filesDigest()
	}
	if len(r.where(outdated)) == 0 || slices.ContainsFunc(r.plane.Files, func(f File) bool { return f.Unread }) {
		return
	}
	for _, n := range r.where(func(n *node) bool { return !n.Usable && !n.Leaving }) {
		r.plan.Report(
			n.Refuse(
				"bring it back or remove it, and then change the files",
				"would miss a change of the API servers' files",
			),
		)
	}
}
