package chart

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// RenderOptions is all that a rendering depends on besides the chart.
type RenderOptions struct {
	// Name, Namespace and Revision are those of the release.
	Name, Namespace string
	Revision        int
	IsUpgrade       bool
	Values          Values
	Catalog         kube.Catalog
	// Config lets templates look objects up. It is nil for a rendering without a cluster.
	Config *rest.Config
	// Simulation, if set, stands in for the cluster and the clock.
	Simulation *Simulation
}

// Rendering is what a chart would make.
type Rendering struct {
	// Bundled come from the crds folders, Objects from templates, and Hooks run at an install or an upgrade.
	Bundled, Objects, Hooks []*unstructured.Unstructured
	// Text is all that the templates have written, as Helm would store it.
	Text string
}

// Render does what helm template does, and leaves it to the caller to judge kubeVersion,
// so that all faults can be told at once.
func (c *Chart) Render(options RenderOptions) (Rendering, error) {
	opened, err := c.Open()
	if err != nil {
		return Rendering{}, err
	}
	values := runtime.DeepCopyJSON(options.Values)
	if err := chartutil.ProcessDependenciesWithMerge(opened, values); err != nil {
		return Rendering{}, err
	}
	var rendering Rendering
	for _, crd := range opened.CRDObjects() {
		if err := appendObjects(&rendering.Bundled, crd.Filename, string(crd.File.Data)); err != nil {
			return rendering, err
		}
	}
	releaseOptions := chartutil.ReleaseOptions{
		Name: options.Name, Namespace: options.Namespace, Revision: options.Revision,
		IsInstall: !options.IsUpgrade, IsUpgrade: options.IsUpgrade,
	}
	scope, err := chartutil.ToRenderValues(opened, values, releaseOptions, capabilities(options.Catalog))
	if err != nil {
		return rendering, err
	}
	var files map[string]string
	switch {
	case options.Simulation != nil:
		files, err = options.Simulation.render(opened, scope)
	case options.Config != nil:
		files, err = engine.RenderWithClient(opened, scope, options.Config)
	default:
		files, err = engine.Render(opened, scope)
	}
	if err != nil {
		return rendering, err
	}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return rendering, err
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text.WriteString(files[name])
	}
	rendering.Text = text.String()
	for _, manifest := range manifests {
		if err := appendObjects(&rendering.Objects, manifest.Name, manifest.Content); err != nil {
			return rendering, err
		}
	}
	events := []release.HookEvent{release.HookPreInstall, release.HookPostInstall}
	if options.IsUpgrade {
		events = []release.HookEvent{release.HookPreUpgrade, release.HookPostUpgrade}
	}
	for _, hook := range hooks {
		if slices.Contains(hook.Events, events[0]) || slices.Contains(hook.Events, events[1]) {
			if err := appendObjects(&rendering.Hooks, hook.Path, hook.Manifest); err != nil {
				return rendering, err
			}
		}
	}
	return rendering, nil
}

func appendObjects(to *[]*unstructured.Unstructured, file, text string) error {
	objects, err := kube.Objects([]byte(text))
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	*to = append(*to, objects...)
	return nil
}

func capabilities(catalog kube.Catalog) *chartutil.Capabilities {
	all, version := chartutil.DefaultCapabilities.Copy(), catalog.Version()
	all.KubeVersion = chartutil.KubeVersion{
		Version: catalog.GitVersion,
		Major:   strconv.Itoa(version.Major),
		Minor:   strconv.Itoa(version.Minor),
	}
	if catalog.Kinds != nil {
		all.APIVersions = nil
	}
	for kind := range catalog.Kinds {
		api := kind.GroupVersion().String()
		all.APIVersions = append(all.APIVersions, api, path.Join(api, kind.Kind))
	}
	return all
}
