package provider

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"

	"github.com/slipway/terraform-provider-slipway/internal/chart"
	"github.com/slipway/terraform-provider-slipway/internal/remote"
)

// clearEnvironment keeps the developer's own settings out.
func clearEnvironment(t *testing.T) {
	t.Helper()
	t.Setenv("HOME", "")
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "SLIPWAY_") {
			t.Setenv(name, "")
		}
	}
}

func profileOf(m sshModel) remote.Profile {
	return environment{"SLIPWAY_SSH_", &diag.Diagnostics{}}.profile(m)
}

// The list comes from the schema, so that a new setting without a variable fails here.
func TestEveryProviderSettingHasAVariable(t *testing.T) {
	fromSSH := func(*session) bool {
		return !reflect.DeepEqual(
			profileOf(sshModel{Bastions: []bastionModel{{}}}),
			remote.Profile{Bastions: []remote.Bastion{{}}},
		)
	}
	attributesIn("", newTerraform(t).schemas.Provider.Block, func(setting string, _ *tfprotov6.SchemaAttribute) {
		variable, value, taken := "SLIPWAY_"+strings.ToUpper(strings.ReplaceAll(setting, ".", "_")), "1", fromSSH
		var diags diag.Diagnostics
		switch setting {
		case "ssh.name":
			return // A profile's name is part of its variables' names.
		case "ssh.connect_timeout":
			value = "3s"
		case "helm_repository.url",
			"helm_repository.username",
			"helm_repository.password",
			"helm_repository.ca_path",
			"helm_repository.plain_http":
			taken = func(*session) bool {
				return environment{"SLIPWAY_HELM_REPOSITORY_", &diag.Diagnostics{}}.repositories([]repositoryModel{{}})[0] != chart.Login{}
			}
		case "abandon_members":
			taken = func(s *session) bool { return slices.Equal(s.abandonedMembers, []string{"1"}) }
		case "registry.host", "registry.mirrors", "registry.ca_path", "registry.username", "registry.password":
			taken = func(*session) bool {
				registry, err := environment{
					prefix: "SLIPWAY_REGISTRY_",
				}.registry(
					registryModel{Host: map[bool]string{false: "h"}[setting == "registry.host"]},
				)
				return registry.Host == "1" || registry.Host == "h" && err != nil
			}
		case "http_proxy.url", "artifacts.zone":
			taken = func(*session) bool { return diags.HasError() }
		case "http_proxy.no_proxy":
			taken = func(s *session) bool { return len(s.reach.NoProxy) == 1 }
		case "parallel_hosts":
			taken = func(s *session) bool { return s.connector.Parallel == 1 }
		case "progress_log":
			taken = func(s *session) bool { return s.progressLog == "1" }
		case "abandon_hosts":
			value = "192.0.2.1, 192.0.2.2"
			taken = func(s *session) bool { return slices.Equal(s.abandoned, []string{"192.0.2.1", "192.0.2.2"}) }
		case "artifacts.source":
			value = "ftp://127.0.0.1"
			taken = func(*session) bool { return diags.HasError() }
		case "artifacts.cache_dir":
			variable, value = "SLIPWAY_CACHE_DIR", "~/cache" // With no home folder, using it is an error.
			taken = func(*session) bool { return diags.HasError() }
		}
		t.Run(setting+" is read from "+variable, func(t *testing.T) {
			clearEnvironment(t)
			if taken(newSession(providerModel{}, &diags)) {
				t.Fatal("it seems set without the variable")
			}
			t.Setenv(variable, value)
			if !taken(newSession(providerModel{}, &diags)) {
				t.Error("the variable has no effect")
			}
		})
	})
}

func TestTheConfigurationWinsOverTheEnvironment(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("SLIPWAY_SSH_USER", "env")
	t.Setenv("SLIPWAY_SSH_PRIVATE_KEY", "a key's text")
	t.Setenv("SLIPWAY_SSH_STRICT_HOST_KEYS", "true")
	got := profileOf(sshModel{loginModel: loginModel{User: "ops", PrivateKeyPath: "key"}, StrictHostKeys: new(false)})
	if want := (remote.Profile{Login: remote.Login{User: "ops", PrivateKeyPath: "key"}}); !reflect.DeepEqual(
		got,
		want,
	) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestANamedProfileNeverTakesTheDefaultsCredentials(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("SLIPWAY_SSH_PASSWORD", "for the default")
	t.Setenv("SLIPWAY_SSH_STRICT_HOST_KEYS", "true")
	t.Setenv("SLIPWAY_SSH_FAR_EDGE_USER", "edge")
	got := profileOf(sshModel{Name: "far-edge"})
	if want := (remote.Profile{Name: "far-edge", Login: remote.Login{User: "edge"}, StrictHostKeys: true}); !reflect.DeepEqual(
		got,
		want,
	) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnInvalidVariableIsNamed(t *testing.T) {
	clearEnvironment(t)
	t.Setenv("SLIPWAY_SSH_PORT", "ssh")
	var diags diag.Diagnostics
	newSession(providerModel{}, &diags)
	if len(diags) != 1 || !strings.Contains(diags[0].Detail(), "SLIPWAY_SSH_PORT") {
		t.Errorf("got %v", diags)
	}
}
