package crds

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

var topLevelKind = regexp.MustCompile(`(?m)^kind:`)

// readManifest returns a file's objects. It fails wherever a CRD might otherwise be passed over.
// Among other files, one that is not YAML and names no CRD is no error: a folder may also hold templates.
func readManifest(content []byte, alone bool) ([]*unstructured.Unstructured, error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, err
	}
	unreadable := func(err error) ([]*unstructured.Unstructured, error) {
		if alone || bytes.Contains(bytes.ToLower(text), []byte(strings.ToLower(kind))) {
			return nil, err
		}
		return nil, nil
	}
	documents, err := kube.Documents(text)
	if err != nil {
		return unreadable(err)
	}
	var all []*unstructured.Unstructured
	for i, document := range documents {
		objects, err := kube.ObjectsOfDocument(document)
		// Of two objects with no "---" between them, YAML silently keeps the second.
		if err == nil && len(topLevelKind.FindAll(document, 2)) > 1 {
			err = errors.New("kind is given twice; a line with --- may be missing")
		}
		if err != nil {
			return unreadable(fmt.Errorf("document %d: %w", i+1, err))
		}
		if err := checkSpelling(document, objects); err != nil {
			return nil, fmt.Errorf("document %d %w", i+1, err)
		}
		all = append(all, objects...)
	}
	return all, nil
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
func checkSpelling(document []byte, objects []*unstructured.Unstructured) error {
	var meant lookalike
	_ = yaml.Unmarshal(document, &meant) // A document of another shape is no CRD.
	if meant.countCRDs() > len(Among(objects)) {
		const text = `looks like a CRD, but needs exactly "apiVersion: apiextensions.k8s.io/v1" and "kind: %s"`
		return fmt.Errorf(text, kind)
	}
	return nil
}
