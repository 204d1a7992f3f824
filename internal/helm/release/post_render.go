package release

import (
	"bytes"

	"helm.sh/helm/v3/pkg/postrender"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// postRenderer passes each object of a manifest through Spec.PostRender.
type postRenderer struct {
	change func(*unstructured.Unstructured, chart.Values) error
	values chart.Values
}

func (r *Release) postRenderer(c *Candidate) postrender.PostRenderer {
	if r.PostRender == nil {
		return nil
	}
	return postRenderer{r.PostRender, c.values}
}

// Run implements postrender.PostRenderer.
func (p postRenderer) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := kube.Objects(manifest.Bytes())
	if err != nil {
		return nil, err
	}
	var changed bytes.Buffer
	for _, object := range objects {
		if err := p.change(object, p.values); err != nil {
			return nil, err
		}
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		changed.WriteString("---\n")
		changed.Write(document)
	}
	return &changed, nil
}
