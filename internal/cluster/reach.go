package cluster

import (
	"encoding/base64"
	"fmt"
	"maps"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/configdiff"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

const (
	registriesDir = "/etc/containerd/certs.d"
	proxyPath     = "/etc/slipway/proxy.env"
)

// Reach is how nodes get images and packages. It comes from the provider's settings, since it holds credentials.
type Reach struct {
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
	text := banner + fmt.Sprintf("server = %q\n", r.server()) + trust
	for _, mirror := range r.Mirrors {
		text += fmt.Sprintf("\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\n", mirror) + trust
		// containerd adds /v2 to a URL, which is wrong for one that has it further up, as Harbor's and Artifactory's do.
		if parsed, err := url.Parse(mirror); err == nil && strings.Contains(parsed.Path, "/v2/") {
			text += "override_path = true\n"
		}
	}
	return append(
		files,
		host.File{
			Path:    r.dir() + "/hosts.toml",
			Content: text,
			Mode:    host.Public,
			Parse:   configdiff.Lines,
			Shown:   configdiff.Named("server"),
		},
	)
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
func (r Reach) logins() map[string]string {
	logins := map[string]string{}
	for _, registry := range r.Registries {
		if registry.Username != "" {
			logins[registry.FirstHost()] = base64.StdEncoding.EncodeToString(
				[]byte(registry.Username + ":" + registry.Password),
			)
		}
	}
	return logins
}

func (r Reach) registryFiles() (files []host.File) {
	for _, registry := range r.Registries {
		files = append(files, registry.files()...)
	}
	return files
}

// proxyVariables keep the cluster's own traffic off the proxy. They name no other node, so that a new one changes nothing here.
func (r Reach) proxyVariables(cluster Ref, node host.Spec, facts host.Facts) []string {
	if r.Proxy == "" {
		return nil
	}
	direct := []string{
		"localhost",
		"127.0.0.1",
		facts.Network(node.InternalAddress),
		cluster.PodCIDR.String(),
		cluster.ServiceCIDR.String(),
		".svc",
		"." + cluster.DNSDomain,
	}
	if name, _, err := net.SplitHostPort(cluster.Endpoint); err == nil {
		direct = append(direct, name)
	}
	return []string{
		"http_proxy=" + r.Proxy,
		"https_proxy=" + r.Proxy,
		"no_proxy=" + strings.Join(append(direct, r.NoProxy...), ","),
	}
}

// proxyFile is empty where there is no proxy.
func (r Reach) proxyFile(cluster Ref, node host.Spec, facts host.Facts) []host.File {
	if r.Proxy == "" {
		return nil
	}
	text := banner
	for _, variable := range r.proxyVariables(cluster, node, facts) {
		name, value, _ := strings.Cut(variable, "=")
		// Go prefers the upper case, in which an older drop-in would have its own.
		text += host.Assignment(strings.ToUpper(name), value)
	}
	return []host.File{
		{
			Path:    proxyPath,
			Content: text,
			Mode:    host.Private,
			Parse:   configdiff.Lines,
			Shown:   configdiff.Named("NO_PROXY"),
		},
	}
}

func reachProbe() host.Probe {
	return host.Probe("files " + proxyPath + " " + registriesDir + "/*/hosts.toml\n")
}

// compareLeftovers finds the files of a registry or a proxy that is no longer declared. People's own are left alone.
func (r Reach) compareLeftovers(n *node, repair *host.Repair) {
	wanted := r.registryFiles()
	for _, name := range slices.Sorted(maps.Keys(n.Files)) {
		ours := strings.HasPrefix(n.Files[name].Content, banner)
		declared := slices.ContainsFunc(wanted, func(file host.File) bool { return file.Path == name })
		if ours && !declared && strings.HasPrefix(name, registriesDir+"/") {
			repair.Add(
				name+" is for a registry that is not declared; want it removed",
				host.Call("rm", "-f", name, path.Dir(name)+"/slipway-ca.crt"),
			)
		}
	}
	// The unit does not start without the file, so it goes first.
	if _, present := n.Files[proxyPath]; present && r.Proxy == "" &&
		!strings.Contains(n.Files[host.UnitPath(containerdUnit)].Content, proxyPath) {
		repair.Add(proxyPath+" is for a proxy that is not declared; want it removed", host.Call("rm", "-f", proxyPath))
	}
}
