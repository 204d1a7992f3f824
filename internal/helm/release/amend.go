package release

import (
	"bytes"

	"helm.sh/helm/v3/pkg/postrender"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Amendment changes one of a chart's objects where no value reaches. It is given all values, the secret ones too.
type Amendment func(object *unstructured.Unstructured, values chart.Values) error

type amender struct {
	amend  Amendment
	values chart.Values
}

func (r *Release) postRenderer(c *Candidate) postrender.PostRenderer {
	if r.Inputs.Amend == nil {
		return nil
	}
	return amender{r.Inputs.Amend, c.values}
}

// Run implements postrender.PostRenderer.
func (a amender) Run(manifest *bytes.Buffer) (*bytes.Buffer, error) {
	objects, err := kube.Objects(manifest.Bytes())
	if err != nil {
		return nil, err
	}
	var amended bytes.Buffer
	for _, object := range objects {
		if err := a.amend(object, a.values); err != nil {
			return nil, err
		}
		document, err := yaml.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		amended.WriteString("---\n")
		amended.Write(document)
	}
	return &amended, nil
}
