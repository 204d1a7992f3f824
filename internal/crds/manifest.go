package crds

import (
	"bytes"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// readManifest returns a file's objects. It fails wherever a CRD might otherwise be passed over.
// Among other files, one that is not YAML and names no CRD is no error: a folder may also hold templates.
func readManifest(content []byte, alone bool) ([]*unstructured.Unstructured, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, err
	}
	objects, err := kube.Objects(text)
	if err == nil {
		err = kube.CheckUnambiguous(text)
	}
	if err == nil {
		return objects, checkSpelling(text)
	}
	if alone || bytes.Contains(bytes.ToLower(text), []byte(strings.ToLower(kind))) {
		return nil, err
	}
	return nil, nil
}

// lookalike is read without regard to the case of its keys, unlike an object.
type lookalike struct {
	Kind  string
	Spec  struct{ Names struct{ Plural string } }
	Items []lookalike
}

func (l lookalike) countCRDs() int {
	count := 0
	if l.Spec.Names.Plural != "" && (l.Kind == "" || strings.EqualFold(l.Kind, kind)) {
		count++
	}
	for _, item := range l.Items {
		count += item.countCRDs()
	}
	return count
}

// checkSpelling refuses a document that is meant as a CRD, and that Kubernetes would not take for one.
func checkSpelling(text []byte) error {
	documents, err := kube.Documents(text)
	for i, document := range documents {
		var meant lookalike
		_ = yaml.Unmarshal(document, &meant) // A document of another shape is no CRD.
		objects, _ := kube.Objects(document) // It has been read before.
		if meant.countCRDs() > len(Among(objects)) {
			return fmt.Errorf("document %d looks like a CRD, but needs exactly "+
				`"apiVersion: apiextensions.k8s.io/v1" and "kind: %s"`, i+1, kind)
		}
	}
	return err
}
