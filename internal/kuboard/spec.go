package kuboard

import (
	"embed"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/backing"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
)

// Kind is the resource's type.
const Kind = "slipway_kuboard"

// DefaultImage is upstream's.
const DefaultImage = "eipwork/kuboard:v3"

//go:embed all:chart
var chartFiles embed.FS

// Spec is a dashboard as it is wanted.
type Spec struct {
	Name, Namespace, Endpoint string
	WebPort, AgentPort        int
	Image, LogLevel           string
	Backing                   backing.Spec
	// Login holds the variables of a login other than the built-in one, but for its secret.
	Login     map[string]string
	WaitLimit time.Duration
	// Secrets is nil in a refresh. A new SecretsVersion has them sent again.
	Secrets        *Secrets
	SecretsVersion int
}

// URL is the endpoint as Kuboard wants it.
func (s Spec) URL() string { return strings.TrimRight(s.Endpoint, "/") }

// PasswordCommand prints the admin's first password.
func (s Spec) PasswordCommand() string {
	return fmt.Sprintf(
		"kubectl -n %s get secret %s -o go-template='{{.data.%s | base64decode}}'",
		s.Namespace,
		s.Name,
		passwordKey,
	)
}

// values are compared by digest with those of the deployed revision, so a change to their shape would upgrade every dashboard.
func (s Spec) values() chart.Values {
	variables := map[string]string{
		"KUBOARD_ENDPOINT":            s.URL(),
		"KUBOARD_SERVER_LOGRUS_LEVEL": s.LogLevel,
		"KUBOARD_AGENT_SERVER_TCP_PORT": strconv.Itoa(
			s.AgentPort,
		),
		"KUBOARD_AGENT_SERVER_UDP_PORT": strconv.Itoa(s.AgentPort),
	}
	maps.Copy(variables, s.Login)
	settings := chart.Values{}
	for name, value := range variables {
		settings[name] = value
	}
	return chart.Merge(s.Backing.Values(s.Name+"-etcd"), chart.Values{
		"image": s.Image, "settings": settings, "secretsVersion": float64(s.SecretsVersion),
		"ports": chart.Values{"web": float64(s.WebPort), "agent": float64(s.AgentPort)},
	})
}

func (s Spec) volumes() []backing.Volume {
	return append(s.Backing.EtcdVolumes(s.Namespace, s.Name+"-etcd"), s.Backing.AppVolume(s.Namespace, s.Name+"-data"))
}

func embeddedChart() (*chart.Chart, error) {
	return chart.Embedded("chart/", chartFiles, backing.Templates)
}
