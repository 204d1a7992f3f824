package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"

	"github.com/slipway/terraform-provider-slipway/internal/artifact"
	"github.com/slipway/terraform-provider-slipway/internal/cluster/imagesource"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
	"github.com/slipway/terraform-provider-slipway/internal/provider/check"
	"github.com/slipway/terraform-provider-slipway/internal/provider/field"
)

type registryModel struct {
	Host     string   `tfsdk:"host"`
	Mirrors  []string `tfsdk:"mirrors"`
	CAPath   string   `tfsdk:"ca_path"`
	Username string   `tfsdk:"username"`
	Password string   `tfsdk:"password"`
}

type proxyModel struct {
	URL     string   `tfsdk:"url"`
	NoProxy []string `tfsdk:"no_proxy"`
}

func registryBlock() schema.Block {
	return schema.ListNestedBlock{
		MarkdownDescription: "How nodes reach one registry, for Slipway's images and for your pods'. " +
			"A change is drift on every node.",
		NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
			"host": field.String("The registry as images name it, such as `docker.io` or `registry.example.com:5000`."),
			"mirrors": field.List("`https://` or `http://` URLs that are tried in order, before the registry itself.",
				listvalidator.NoNullValues()),
			"ca_path": field.String("A file with the CA of the registry or its mirrors."),
			"username": field.String("Who logs in: to the first mirror, or else to the registry. " +
				"A change restarts containerd, and leaves pods running."),
			"password": field.Secret("The password or token. Nodes keep it in a file that only root reads."),
		}},
	}
}

func proxyBlock() schema.Block {
	return schema.SingleNestedBlock{
		MarkdownDescription: "The proxy through which hosts get images and packages. " +
			"The provider's own downloads follow `HTTPS_PROXY`.",
		Attributes: map[string]schema.Attribute{
			"url": field.Secret("Such as `http://USER:PASSWORD@proxy.example.com:3128`."),
			"no_proxy": field.List("More names, domains and ranges to reach directly. "+
				"The cluster's own, and each node's network, always are.", listvalidator.NoNullValues()),
		},
	}
}

var (
	checkRegistryHost = check.Matching(`^[a-z0-9][a-z0-9.-]*(:\d{1,5})?$`,
		"a registry's host, such as registry.example.com:5000")
	checkMirror = check.Matching(`^https?://[A-Za-z0-9][A-Za-z0-9.-]*(:\d{1,5})?(/[\w.-]+)*/?$`,
		"a URL such as https://mirror.example.com")
	checkNoProxy = check.Matching(`^[\w.*:/\[\]-]+$`, "a name, a domain or a range; give each by itself")
)

// checkProxy does not quote the text, which may hold a password.
func checkProxy(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" ||
		strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment != "" {
		return errors.New("this is not a URL such as http://proxy.example.com:3128, " +
			"with any special characters in its password percent-encoded")
	}
	return nil
}

// imageSources checks its settings here, since they may come from the environment.
func (e environment) imageSources(config Model, zone artifact.Zone, store *artifact.Store) imagesource.Sources {
	sources := imagesource.Sources{
		Proxy:   e.text(config.Proxy.URL, "HTTP_PROXY_URL"),
		NoProxy: e.list(config.Proxy.NoProxy, "HTTP_PROXY_NO_PROXY"),
	}
	if sources.Proxy != "" {
		check.Invalid(path.Root("http_proxy").AtName("url"), checkProxy(sources.Proxy), e.diags)
	}
	for _, entry := range sources.NoProxy {
		check.Invalid(path.Root("http_proxy").AtName("no_proxy"), checkNoProxy(entry), e.diags)
	}
	registries := map[string]imagesource.Registry{}
	blocks := config.Registries
	if len(blocks) == 0 && e.text("", "REGISTRY_HOST") != "" {
		blocks = []registryModel{{}}
	}
	for i, block := range blocks {
		registry, err := e.under("REGISTRY").block(i).registry(block)
		if _, twice := registries[registry.Host]; twice {
			err = errors.New(registry.Host + " has two blocks")
		}
		for _, other := range registries {
			if other.FirstHost() == registry.FirstHost() && other.Username != "" && registry.Username != "" &&
				other.Username+":"+other.Password != registry.Username+":"+registry.Password {
				err = fmt.Errorf("another block has another login for %s, and containerd keeps only one for each host",
					other.FirstHost())
			}
		}
		check.Invalid(path.Root("registry").AtListIndex(i), err, e.diags)
		registries[registry.Host] = registry
	}
	for upstream, mirror := range zone.Registries {
		if _, declared := registries[upstream]; !declared {
			registries[upstream] = imagesource.Registry{Host: upstream, Mirrors: []string{"https://" + mirror}}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(registries)) {
		sources.Registries = append(sources.Registries, registries[name])
	}
	var err error
	sources.Images, sources.Offline, err = store.Images()
	check.Invalid(path.Root("artifacts").AtName("source"), err, e.diags)
	return sources
}

func (e environment) registry(m registryModel) (imagesource.Registry, error) {
	registry := imagesource.Registry{
		Host:     e.text(m.Host, "HOST"),
		Mirrors:  e.list(m.Mirrors, "MIRRORS"),
		Username: e.text(m.Username, "USERNAME"),
		Password: e.text(m.Password, "PASSWORD"),
	}
	err := checkRegistryHost(registry.Host)
	for _, mirror := range registry.Mirrors {
		if strings.Contains(mirror, "@") {
			return registry, errors.New("a mirror's URL may hold no login: set username and password")
		}
		err = cmp.Or(err, checkMirror(mirror))
	}
	if (registry.Username == "") != (registry.Password == "") || strings.Contains(registry.Username, ":") {
		err = cmp.Or(err, errors.New("a login needs both a username, with no colon, and a password"))
	}
	if name := e.text(m.CAPath, "CA_PATH"); name != "" && err == nil {
		registry.CA, err = check.ReadText(name)
		if err != nil {
			return registry, err
		}
		registry.CA = pki.Tidy(registry.CA)
		if _, err := pki.ParseCert(registry.CA); err != nil {
			return registry, fmt.Errorf("%s: %w", name, err)
		}
	}
	return registry, err
}
