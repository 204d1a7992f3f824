package kube

import (
	"slices"
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

func TestDroppedAPIs(t *testing.T) {
	const metrics = `# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",` +
		`resource="componentstatuses",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="batch",removed_release="1.25",` +
		`resource="cronjobs",subresource="",version="v1beta1"} 1
apiserver_requested_deprecated_apis{group="autoscaling",removed_release="1.26",` +
		`resource="horizontalpodautoscalers",subresource="",version="v2beta2"} 1
apiserver_request_total{group="apps",removed_release="1.16",resource="deployments",version="v1"} 7
`
	for _, c := range []struct {
		name, target string
		want         []string
	}{
		{"an API that is only deprecated is not named", "1.24.17", nil},
		{"one that the target removes is", "1.25.0", []string{"batch/v1beta1 cronjobs"}},
		{
			"and so is one that went before it",
			"1.26.3", []string{"batch/v1beta1 cronjobs", "autoscaling/v2beta2 horizontalpodautoscalers"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := DroppedAPIs(metrics, compat.MustParse(c.target)); !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
