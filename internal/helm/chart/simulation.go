package chart

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Simulation lets a chart be rendered as it would be in a cluster, without one.
// The rendering fails if it needs more than a simulation can give.
// Random texts and keys stay random: they differ from one rendering to the next, as they do in an upgrade.
type Simulation struct {
	// Now is the time that templates see.
	Now time.Time
	// Existing are the objects that a lookup finds.
	Existing []*unstructured.Unstructured
	// Missed gets the titles of the objects that were looked up, and are not among Existing.
	Missed []string
}

var errNeedsCluster = errors.New("the chart looks up what only the cluster knows")

func (s *Simulation) render(opened *helmchart.Chart, scope chartutil.Values) (map[string]string, error) {
	encoded, err := json.Marshal(scope["Values"])
	if err != nil {
		return nil, err
	}
	if unsteadyAction.Match(encoded) {
		return nil, errUnsteadyText
	}
	if err := s.prepare(opened); err != nil {
		return nil, err
	}
	return engine.RenderWithClientProvider(opened, scope, simulatedCluster{s})
}

// prepare pins the templates of a chart and its subcharts. It drops the notes, which make no object.
func (s *Simulation) prepare(opened *helmchart.Chart) error {
	isNotes := func(file *helmchart.File) bool { return strings.HasSuffix(file.Name, "NOTES.txt") }
	opened.Templates = slices.DeleteFunc(opened.Templates, isNotes)
	for _, file := range opened.Templates {
		pinned, err := pinTemplate(string(file.Data), s.Now)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name, err)
		}
		file.Data = []byte(pinned)
	}
	for _, file := range opened.Files {
		if !strings.HasSuffix(file.Name, ".md") && unsteadyAction.Match(file.Data) {
			return errUnsteadyText
		}
	}
	for _, subchart := range opened.Dependencies() {
		if err := s.prepare(subchart); err != nil {
			return err
		}
	}
	return nil
}

// simulatedCluster answers a lookup of one Secret or ConfigMap, which is how charts keep what they have generated.
// Of any other kind, a chart is likely to want what the API server has filled in.
type simulatedCluster struct{ *Simulation }

// GetClientFor implements engine.ClientProvider.
func (c simulatedCluster) GetClientFor(api, kind string) (dynamic.NamespaceableResourceInterface, bool, error) {
	if api != "v1" || kind != "Secret" && kind != "ConfigMap" {
		return nil, false, errNeedsCluster
	}
	return simulatedKind{simulation: c.Simulation, kind: kind}, true, nil
}

// simulatedKind has the methods that Helm's lookup calls.
type simulatedKind struct {
	dynamic.ResourceInterface
	simulation      *Simulation
	kind, namespace string
}

func (k simulatedKind) Namespace(namespace string) dynamic.ResourceInterface {
	k.namespace = namespace
	return k
}

func (simulatedKind) List(context.Context, metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	return nil, errNeedsCluster
}

func (k simulatedKind) Get(
	_ context.Context, name string, _ metav1.GetOptions, _ ...string,
) (*unstructured.Unstructured, error) {
	title := kube.Title(kube.Named(schema.GroupVersionKind{Version: "v1", Kind: k.kind}, k.namespace, name))
	for _, object := range k.simulation.Existing {
		if kube.Title(object) == title {
			return asStored(object)
		}
	}
	k.simulation.Missed = append(k.simulation.Missed, title)
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: k.kind}, name)
}

// asStored returns a copy that has a Secret's stringData in its data, as the API server gives it.
func asStored(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	stored := kube.Declared(object)
	texts, _, err := unstructured.NestedStringMap(stored.Object, "stringData")
	delete(stored.Object, "stringData")
	for key, text := range texts {
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		err = errors.Join(err, unstructured.SetNestedField(stored.Object, encoded, "data", key))
	}
	return stored, err
}

var lookupAction = regexp.MustCompile(`\{\{[^}]*\blookup\b`)

// MayLookUp reports whether a text has a template's action that seems to call lookup.
func MayLookUp(text []byte) bool { return lookupAction.Match(text) }
