package etcd

import (
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

const (
	// bootstrapEnvPath lets a member start without data. It is on a tmpfs, so that it does not survive a boot.
	bootstrapEnvPath = "/run/slipway/etcd-ticket.env"

	memberPath    = store.CertDir + "/member.pem"
	memberKeyPath = store.CertDir + "/member-key.pem"
	etcdutlPath   = host.BinDir + "/etcdutl"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

func (s Spec) peerURL(member host.Spec) string   { return store.URL(member, s.PeerPort) }
func (s Spec) clientURL(member host.Spec) string { return store.URL(member, s.ClientPort) }

func (s Spec) metricsURLs(member host.Spec) string {
	urls := fmt.Sprintf("http://127.0.0.1:%d", s.MetricsPort)
	if s.ExposeMetrics {
		urls += ",http://" + member.At(s.MetricsPort)
	}
	return urls
}

func (s Spec) release() host.Release {
	return host.Release{
		Component: artifact.Etcd, Version: s.Version, Dir: host.BinDir,
		Main: "etcd", VersionArgs: []string{"--version"}, Others: []string{"etcdctl", "etcdutl"},
	}
}

func (s Spec) service(member host.Spec) host.Service {
	data := struct{ DataDir, BootstrapEnv, User string }{DataDir: s.DataDir, BootstrapEnv: bootstrapEnvPath}
	if s.Hardened {
		data.User = user
	}
	unitText := host.Render(templates, "etcd.service", data)
	return host.NewService(store.Unit, unitText, []host.Release{s.release()}, host.File{
		Path: store.EnvPath, Content: s.env(member), Mode: host.Private, Parse: configdiff.Lines,
		// What Slipway sets itself is no secret. Anything that extra_env may hold could be.
		Shown: func(name string) bool { return CheckExtraEnv(name) != nil },
	})
}

// env is the content of /etc/etcd.env. It does not list the other members, so a change of members restarts nobody.
func (s Spec) env(member host.Spec) string {
	loopback := store.LoopbackURL(s.ClientPort)
	text := "# Written by Slipway. Edits show in terraform plan, and apply undoes them.\n"
	for _, pair := range [][2]string{
		{"ETCD_NAME", member.Name},
		{"ETCD_DATA_DIR", s.DataDir},
		{"ETCD_INITIAL_CLUSTER_STATE", "existing"},
		{"ETCD_LISTEN_PEER_URLS", s.peerURL(member)},
		{"ETCD_INITIAL_ADVERTISE_PEER_URLS", s.peerURL(member)},
		{"ETCD_LISTEN_CLIENT_URLS", s.clientURL(member) + "," + loopback},
		{"ETCD_ADVERTISE_CLIENT_URLS", s.clientURL(member)},
		// On a port that also serves HTTP, Go's server rejects the gRPC requests of Kubernetes 1.22 and 1.23.
		{"ETCD_LISTEN_CLIENT_HTTP_URLS", store.URL(member, s.HTTPPort) + "," + store.LoopbackURL(s.HTTPPort)},
		{"ETCD_LISTEN_METRICS_URLS", s.metricsURLs(member)},
		{"ETCD_CLIENT_CERT_AUTH", "true"},
		{"ETCD_TRUSTED_CA_FILE", store.CAPath},
		{"ETCD_CERT_FILE", memberPath},
		{"ETCD_KEY_FILE", memberKeyPath},
		{"ETCD_PEER_CLIENT_CERT_AUTH", "true"},
		{"ETCD_PEER_TRUSTED_CA_FILE", store.CAPath},
		{"ETCD_PEER_CERT_FILE", memberPath},
		{"ETCD_PEER_KEY_FILE", memberKeyPath},
		{"ETCDCTL_ENDPOINTS", loopback},
		{"ETCDCTL_CACERT", store.CAPath},
		{"ETCDCTL_CERT", store.ClientPath},
		{"ETCDCTL_KEY", store.ClientKeyPath},
	} {
		text += host.Assignment(pair[0], pair[1])
	}
	for _, setting := range s.Tuning.variables() {
		if setting.value != "" {
			text += host.Assignment(setting.name, setting.value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.ExtraEnv)) {
		text += host.Assignment(name, s.ExtraEnv[name])
	}
	return text + s.envEnd + "# For shells. systemd passes over a line that assigns nothing.\n" +
		"export ETCDCTL_ENDPOINTS ETCDCTL_CACERT ETCDCTL_CERT ETCDCTL_KEY\n"
}

// leaves are a member's certificates. etcd reads them at each handshake, so a new one needs no restart.
func leaves(member host.Spec) []host.LeafCertificate {
	names := []string{member.InternalAddress, "127.0.0.1", "localhost"}
	serverAndPeer := pki.Request{CommonName: member.Name, Names: names, Server: true, Client: true}
	admin := pki.Request{CommonName: "root", Client: true}
	return []host.LeafCertificate{
		{CertPath: memberPath, KeyPath: memberKeyPath, Request: serverAndPeer},
		{CertPath: store.ClientPath, KeyPath: store.ClientKeyPath, Request: admin},
	}
}

// secretEnvStart and secretEnvEnd enclose the write-only variables in /etc/etcd.env.
const secretEnvStart, secretEnvEnd = "# From extra_env_wo:\n", "# End of extra_env_wo.\n"

// secretEnv is that part of the file. It is the host's own while it is kept, if the file is as Slipway wrote it.
func (s Spec) secretEnv(seen host.Snapshot) string {
	if s.SecretEnvVersion == 0 {
		return ""
	}
	deployed := seen.Files[store.EnvPath].Reveal()
	if _, kept, has := strings.Cut(deployed, secretEnvStart); has && s.KeepsSecretEnv && seen.WasWritten(deployed) {
		kept, _, _ = strings.Cut(kept, secretEnvEnd)
		return secretEnvStart + kept + secretEnvEnd
	}
	var text string
	for _, name := range slices.Sorted(maps.Keys(s.SecretEnv)) {
		text += host.Assignment(name, s.SecretEnv[name])
	}
	return secretEnvStart + text + secretEnvEnd
}

// putBootstrapEnv is a script that lets a member without data start once. The unit deletes the file as it starts.
func putBootstrapEnv(state, members, token string) host.Script {
	content := host.Assignment("ETCD_INITIAL_CLUSTER_STATE", state) + host.Assignment("ETCD_INITIAL_CLUSTER", members)
	if token != "" {
		content += host.Assignment("ETCD_INITIAL_CLUSTER_TOKEN", token)
	}
	return host.Put(host.File{Path: bootstrapEnvPath, Content: content, Mode: host.Private})
}
