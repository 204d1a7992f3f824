package node

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	registriesDir = "/etc/containerd/certs.d"
	proxyPath     = "/etc/slipway/proxy.env"

	sourcesProbe host.Probe = "files " + proxyPath + " " + registriesDir + "/*/hosts.toml\n"
)

// ImageSources say how nodes get images and packages. They come from the provider's settings, and hold credentials.
type ImageSources struct {
	Registries []Registry
	// Proxy is a URL, or empty.
	Proxy   string
	NoProxy []string
	// Offline is set when the artifacts are in a folder, whose Images every node is given.
	Offline bool
	Images  []artifact.Image
}

// Registry is where the images of one host name come from.
type Registry struct {
	Host string
	// Mirrors are tried in order, and then the registry itself. The CA and the login are for the first of those.
	Mirrors                []string
	CA, Username, Password string
}

func (r Registry) dir() string { return path.Join(registriesDir, r.Host) }

func (r Registry) server() string {
	if r.Host == "docker.io" {
		return "https://registry-1.docker.io"
	}
	return "https://" + r.Host
}

// files are read by containerd at each pull, so a change to them restarts nothing.
func (r Registry) files() []host.File {
	var files []host.File
	var trust string
	if r.CA != "" {
		files = append(files, host.File{Path: r.dir() + "/slipway-ca.crt", Content: r.CA, Mode: host.Public})
		trust = fmt.Sprintf("ca = %q\n", files[0].Path)
	}
	text := cluster.Banner + fmt.Sprintf("server = %q\n", r.server()) + trust
	for _, mirror := range r.Mirrors {
		text += fmt.Sprintf("\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", mirror) + trust
		// containerd adds /v2 to a URL, which is wrong for one that has it further up, as Harbor's does.
		if parsed, err := url.Parse(mirror); err == nil && strings.Contains(parsed.Path, "/v2/") {
			text += "override_path = true\n"
		}
	}
	return append(files, host.File{
		Path:    r.dir() + "/hosts.toml",
		Content: text,
		Mode:    host.Public,
		Parse:   configdiff.Lines,
		Shown:   configdiff.Named("server"),
	})
}

// FirstHost is the one that gets the login.
func (r Registry) FirstHost() string {
	first, err := url.Parse(append(slices.Clone(r.Mirrors), r.server())[0])
	if err != nil {
		return r.Host
	}
	return first.Host
}

// logins are filed by the host that is asked, so that a mirror's password never goes to the registry behind it.
func (r ImageSources) logins() map[string]string {
	logins := map[string]string{}
	for _, registry := range r.Registries {
		if registry.Username != "" {
			login := registry.Username + ":" + registry.Password
			logins[registry.FirstHost()] = base64.StdEncoding.EncodeToString([]byte(login))
		}
	}
	return logins
}

func (r ImageSources) registryFiles() (files []host.File) {
	for _, registry := range r.Registries {
		files = append(files, registry.files()...)
	}
	return files
}

// proxyVariables keep the cluster's own traffic off the proxy.
// They name no other node, so that adding one changes nothing here.
func (s Spec) proxyVariables(h host.Spec, facts host.Facts) []string {
	if s.Sources.Proxy == "" {
		return nil
	}
	direct := []string{
		"localhost", "127.0.0.1", facts.Network(h.InternalAddress),
		s.Cluster.PodCIDR.String(), s.Cluster.ServiceCIDR.String(), ".svc", "." + s.Cluster.DNSDomain,
	}
	return []string{
		"http_proxy=" + s.Sources.Proxy,
		"https_proxy=" + s.Sources.Proxy,
		"no_proxy=" + strings.Join(slices.Concat(direct, s.Cluster.EndpointHost(), s.Sources.NoProxy), ","),
	}
}

// proxyFiles holds containerd's environment file, if there is a proxy.
func (s Spec) proxyFiles(h host.Spec, facts host.Facts) []host.File {
	if s.Sources.Proxy == "" {
		return nil
	}
	text := cluster.Banner
	for _, variable := range s.proxyVariables(h, facts) {
		name, value, _ := strings.Cut(variable, "=")
		// Go prefers the upper-case names, so lower-case ones would lose to those of an older drop-in.
		text += host.Assignment(strings.ToUpper(name), value)
	}
	shown := configdiff.Named("NO_PROXY")
	return []host.File{{Path: proxyPath, Content: text, Mode: host.Private, Parse: configdiff.Lines, Shown: shown}}
}

// compareLeftovers finds our files for a registry or a proxy that is not declared. People's own are left alone.
func (r ImageSources) compareLeftovers(snapshot host.Snapshot) host.Repair {
	var repair host.Repair
	wanted := r.registryFiles()
	for _, name := range slices.Sorted(maps.Keys(snapshot.Files)) {
		ours := strings.HasPrefix(snapshot.Files[name].Content, cluster.Banner)
		declared := slices.ContainsFunc(wanted, func(file host.File) bool { return file.Path == name })
		if ours && !declared && strings.HasPrefix(name, registriesDir+"/") {
			remove := host.Call("rm", "-f", name, path.Dir(name)+"/slipway-ca.crt")
			repair.Add(name+" is for a registry that is not declared; want it removed", remove)
		}
	}
	// containerd does not start while its unit names a missing file, so the file stays until the unit has changed.
	_, present := snapshot.Files[proxyPath]
	inUse := strings.Contains(snapshot.Files[host.UnitPath(cluster.ContainerdUnit)].Content, proxyPath)
	if present && r.Proxy == "" && !inUse {
		repair.Add(proxyPath+" is for a proxy that is not declared; want it removed", host.Call("rm", "-f", proxyPath))
	}
	return repair
}
