package kuboard

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/slipway/terraform-provider-slipway/internal/chart"
)

// Kind is the resource's type.
const Kind = "slipway_kuboard"

//go:embed all:chart
var chartFiles embed.FS

// Spec is a dashboard as it is wanted.
type Spec struct {
	Name, Namespace, Endpoint  string
	WebPort, AgentPort         int
	Image, EtcdImage, LogLevel string
	EtcdMembers                int
	Storage                    Storage
	// Login holds the variables of a login other than the built-in one, but for its secret.
	Login     map[string]string
	WaitLimit time.Duration
	// Secrets is nil in a refresh. A new SecretsVersion has them sent again.
	Secrets        *Secrets
	SecretsVersion int
}

// Storage is a class, or else folders on the given nodes, or else the default class.
type Storage struct {
	Class      string
	Nodes      []string
	Path, Size string
}

// Layout says where the data is. It is stored, to be compared when a dashboard is made again, so its form must not change.
func (s Spec) Layout() string {
	where := "the class " + cmp.Or(s.Storage.Class, "(default)")
	if len(s.Storage.Nodes) > 0 {
		where = s.Storage.Path + " on " + strings.Join(s.Storage.Nodes, ", ")
	}
	return fmt.Sprintf("etcd_members = %d, with volumes of %s in %s", s.EtcdMembers, s.Storage.Size, where)
}

// URL is the endpoint as Kuboard wants it.
func (s Spec) URL() string { return strings.TrimRight(s.Endpoint, "/") }

// PasswordCommand prints the admin's first password.
func (s Spec) PasswordCommand() string {
	return fmt.Sprintf("kubectl -n %s get secret %s -o go-template='{{.data.%s | base64decode}}'", s.Namespace, s.Name, passwordKey)
}

// values are compared by digest with those of the deployed revision, so a change to their shape would upgrade every dashboard.
func (s Spec) values() chart.Values {
	variables := map[string]string{
		"KUBOARD_ENDPOINT": s.URL(), "KUBOARD_SERVER_LOGRUS_LEVEL": s.LogLevel,
		"KUBOARD_AGENT_SERVER_TCP_PORT": strconv.Itoa(s.AgentPort), "KUBOARD_AGENT_SERVER_UDP_PORT": strconv.Itoa(s.AgentPort),
	}
	maps.Copy(variables, s.Login)
	settings := chart.Values{}
	for name, value := range variables {
		settings[name] = value
	}
	nodes := []any{}
	for _, node := range s.Storage.Nodes {
		nodes = append(nodes, node)
	}
	return chart.Values{
		"image": s.Image, "settings": settings, "secretsVersion": float64(s.SecretsVersion),
		"ports":   chart.Values{"web": float64(s.WebPort), "agent": float64(s.AgentPort)},
		"etcd":    chart.Values{"image": s.EtcdImage, "members": float64(s.EtcdMembers)},
		"storage": chart.Values{"class": s.Storage.Class, "nodes": nodes, "path": s.Storage.Path, "size": s.Storage.Size, "summary": s.Layout()},
	}
}

func embeddedChart() (*chart.Chart, error) {
	var files []*loader.BufferedFile
	err := fs.WalkDir(chartFiles, "chart", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := chartFiles.ReadFile(name)
		files = append(files, &loader.BufferedFile{Name: strings.TrimPrefix(name, "chart/"), Data: content})
		return err
	})
	if err != nil {
		return nil, err
	}
	return chart.New(files)
}
