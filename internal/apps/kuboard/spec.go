package kuboard

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdbackup"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// Kind is the resource's type.
const Kind = "slipway_kuboard"

const (
	// DefaultImage is upstream's last release of v3.
	DefaultImage = "eipwork/kuboard:v3.5.2.9"
	// agentImage is what the dashboard has a cluster run, when that is imported by agent.
	agentImage = "eipwork/kuboard-agent:v3"
)

// Images lists what a dashboard with the default images needs, backups included.
func Images() []string {
	return []string{DefaultImage, agentImage, etcdchart.DefaultImage, etcdbackup.DefaultShellImage}
}

// chartRevision counts the changes to chartFiles.
const chartRevision = 2

//go:embed all:chart
var chartFiles embed.FS

// Spec is a dashboard as it is wanted.
type Spec struct {
	Name, Namespace, Endpoint string
	WebPort, AgentPort        int
	Image, LogLevel           string
	Storage                   etcdchart.Spec
	Backups                   etcdbackup.Settings
	ShellImage                string
	// Login holds the variables of a login other than the built-in one, but for its secret.
	Login map[string]string
	// LDAPCA holds certificates that the dashboard trusts besides the image's, in PEM.
	LDAPCA       string
	DisableAudit bool
	// AllowOpenEtcd leaves out the proof that a NetworkPolicy keeps other pods out of etcd.
	AllowOpenEtcd bool
	WaitLimit     time.Duration
	// Secrets are known only with the configuration. A new SecretsVersion has them sent again.
	Secrets        Secrets
	SecretsVersion int
}

// URL is the endpoint as Kuboard wants it.
func (s Spec) URL() string { return strings.TrimRight(s.Endpoint, "/") }

// PasswordCommand prints the admin's first password.
func (s Spec) PasswordCommand() string {
	const command = "kubectl -n %s get secret %s -o go-template='{{.data.%s | base64decode}}'"
	return fmt.Sprintf(command, s.Namespace, s.Name, passwordKey)
}

// values are compared by digest with those of the deployed revision,
// so a change to their shape would upgrade every dashboard.
func (s Spec) values() chart.Values {
	variables := map[string]string{
		"KUBOARD_ENDPOINT":              s.URL(),
		"KUBOARD_SERVER_LOGRUS_LEVEL":   s.LogLevel,
		"KUBOARD_AGENT_SERVER_TCP_PORT": strconv.Itoa(s.AgentPort),
		"KUBOARD_AGENT_SERVER_UDP_PORT": strconv.Itoa(s.AgentPort),
	}
	maps.Copy(variables, s.Login)
	if s.DisableAudit {
		variables["KUBOARD_DISABLE_AUDIT"] = "true"
	}
	values := chart.Merge(s.Storage.Values(s.Name+"-etcd"), chart.Values{
		"image": s.Image, "settings": chart.ValuesOf(variables), "secretsVersion": float64(s.SecretsVersion),
		"ports": chart.Values{"web": float64(s.WebPort), "agent": float64(s.AgentPort)},
	})
	if s.LDAPCA != "" {
		values["ldapCA"] = s.LDAPCA
	}
	// No template reads this. It makes a new revision, and so a proof, due when the setting is taken back.
	if s.AllowOpenEtcd {
		values["allowOpenEtcd"] = true
	}
	return values
}

func (s Spec) volumes() []etcdchart.Volume {
	return append(s.Storage.EtcdVolumes(s.Namespace, s.Name+"-etcd"), s.Storage.AppVolume(s.Namespace, s.Name+"-data"))
}

func embeddedChart(context.Context) (*chart.Chart, error) {
	return chart.Embedded("chart/", chartFiles, etcdchart.Templates)
}

// Classify returns what is refused of a change of settings. For a create, before is the same as after.
func Classify(before, after Spec) (refusals []app.Refusal) {
	if after.WebPort == after.AgentPort {
		refusals = append(refusals, app.Refusal{
			Attribute: "agent_node_port", RestsOn: []string{"web_node_port", "agent_node_port"},
			Summary: "The same port twice", Detail: "web_node_port and agent_node_port must differ.",
		})
	}
	return slices.Concat(refusals, etcdchart.Classify(before.Storage, after.Storage), after.backups().Check())
}

// ImageWarning is empty unless the image has a tag that upstream moves.
func ImageWarning(image string) string {
	if !strings.HasSuffix(image, ":v3") {
		return ""
	}
	const text = "upstream moves the tag of %s, and has moved it back before; set image to one version, such as %q"
	return fmt.Sprintf(text, image, DefaultImage)
}

// VersionWarning is empty for a Kubernetes that Kuboard lists.
func VersionWarning(kubernetes compat.Version) string {
	// newestMinor is the last Kubernetes that Kuboard 3.5.2.9 lists.
	const newestMinor = 33
	if !kubernetes.AtLeast(1, newestMinor+1) {
		return ""
	}
	const text = "Kuboard lists Kubernetes only up to 1.%d, and this cluster is %s"
	return fmt.Sprintf(text, newestMinor, kubernetes.Tag())
}
