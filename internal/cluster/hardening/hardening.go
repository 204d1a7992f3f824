// Package hardening holds the flags and files with which a control plane passes the automated checks of the
// CIS Kubernetes Benchmark, and answers anonymous requests only at its health endpoints. It does no I/O.
package hardening

import (
	_ "embed"
	"maps"
	"path"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/kubeadm"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/staticpod"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// The names of Slipway's own files among the user's.
const (
	auditPolicyName    = staticpod.OwnFilePrefix + "audit-policy.yaml"
	authenticationName = staticpod.OwnFilePrefix + "authentication.yaml"
)

//go:embed audit-policy.yaml
var auditPolicy string

// Settings is what hardening makes of the user's flags and files.
type Settings struct {
	// Args are Slipway's flags.
	Args kubeadm.Args
	// UserArgs are the user's flags, less those that have moved into one of the Files.
	UserArgs kubeadm.Args
	// Files are for the API server, besides the user's.
	Files staticpod.Files
	// Gap says why anonymous requests are not limited though the version allows that, or is empty.
	Gap string
}

// For gives the settings of a version. Which flags there are depends on the names of the user's files, and never
// on their text, which a refresh may not know.
func For(version compat.Version, user kubeadm.Args, files staticpod.Files) Settings {
	s := Settings{Args: kubeadm.Args{}, UserArgs: kubeadm.Args{}}
	for _, c := range kubeadm.Components {
		s.Args[c] = map[string]string{"profiling": "false"}
		s.UserArgs[c] = maps.Clone(user[c])
	}
	s.Args[kubeadm.APIServer]["service-account-extend-token-expiration"] = "false"
	s.addAuditLog()
	if version.AtLeast(1, 32) {
		s.limitAnonymousRequests(version, files)
	}
	return s
}

// addAuditLog leaves the policy, and the log with its rotation, to a user who names their own.
func (s *Settings) addAuditLog() {
	own, user := s.Args[kubeadm.APIServer], s.UserArgs[kubeadm.APIServer]
	if _, set := user["audit-policy-file"]; !set {
		s.addFile("audit-policy-file", staticpod.File{Name: auditPolicyName, Content: cluster.Banner + auditPolicy})
	}
	if _, set := user["audit-log-path"]; !set {
		own["audit-log-path"] = path.Join(cluster.LogsDir, "audit.log")
		own["audit-log-maxage"] = "30"
		own["audit-log-maxbackup"] = "10"
		own["audit-log-maxsize"] = "100"
		own["audit-log-compress"] = "true"
	}
}

func (s *Settings) addFile(flag string, file staticpod.File) {
	s.Args[kubeadm.APIServer][flag] = file.Path()
	s.Files = append(s.Files, file)
}
