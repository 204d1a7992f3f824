package release

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

// Observed is one look at a release.
// It has a candidate when a new revision is due and the run has the configuration, and otherwise the live objects.
type Observed struct {
	access.Session
	At        time.Time
	History   History
	Candidate *Candidate
	Objects   []Object

	// secret holds the values that no message may show.
	secret chart.Values
}

// Observe implements converge.System.
func (r *Release) Observe(ctx context.Context) (Observed, error) {
	return r.observeIn(ctx, r.Open(ctx), ReadHistory)
}

type historyReader func(client *kube.Client, namespace, name string) (History, error)

func (r *Release) observeIn(ctx context.Context, session access.Session, read historyReader) (Observed, error) {
	o := Observed{Session: session, At: time.Now()}
	if o.Problem != "" {
		return o, context.Cause(ctx)
	}
	var err error
	if o.History, err = read(o.Client, r.Namespace, r.Name); err != nil {
		o.Fail("its records cannot be read", err)
		return o, context.Cause(ctx)
	}
	if last := o.History.last(); last != nil {
		if format, _ := strconv.Atoi(last.Labels[formatLabel]); format > Format {
			o.Problem = fmt.Sprintf("has format %d, and this provider knows only %d", format, Format)
			o.Next = "upgrade the provider"
			return o, nil
		}
	}
	if o.secret, err = r.secretValues(ctx, o.Client, o.History); err != nil {
		return o, err
	}
	switch {
	case r.Intent == access.Delete:
	case r.Intent.HasConfig() && r.needsRevision(o.History):
		o.Candidate, err = r.newCandidate(ctx, o)
	case o.History.deployed():
		o.Objects, err = r.inspect(ctx, o)
	}
	return o, o.redact(err)
}

// Object is one of the deployed revision's.
type Object struct {
	apply.Difference
	// Unready is judged only for a release that waits.
	Unready string
	// Excused is set when it is unready only because its pods are starting, or because of its own changes.
	Excused bool
	// AutoscalersUnknown says why replicas that differ from the chart's are left alone.
	AutoscalersUnknown string
}

// revisionObjects returns the objects of a revision, as Helm has made them.
func (r *Release) revisionObjects(catalog kube.Catalog, revision *helm.Release) ([]*unstructured.Unstructured, error) {
	objects, err := kube.Objects([]byte(revision.Manifest))
	if err != nil {
		return nil, fmt.Errorf("the manifest of revision %d cannot be read", revision.Version)
	}
	catalog = withKindsOf(catalog, objects)
	for _, object := range objects {
		catalog.Place(object, r.Namespace)
		r.markOwned(object)
	}
	return objects, nil
}

// hooksOf returns the objects of a revision's hooks.
func hooksOf(revision *helm.Release) (objects []*unstructured.Unstructured) {
	for _, hook := range revision.Hooks {
		found, _ := kube.Objects([]byte(hook.Manifest)) // They were read when the revision was made.
		objects = append(objects, found...)
	}
	return objects
}

func (r *Release) inspect(ctx context.Context, o Observed) ([]Object, error) {
	wanted, err := r.revisionObjects(o.Catalog, o.History.last())
	if err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, r.ignoresAllOf)
	differences, err := apply.DiffRelease(ctx, o.API, wanted, hooksOf(o.History.last()))
	if err != nil {
		return nil, err
	}
	scalers := readAutoscalers(ctx, o.API, wanted)
	var objects []Object
	for _, d := range differences {
		object := Object{Difference: d.Ignoring(r.ignoredFields(d.Wanted)...).Hiding(o.isSecret)}
		scaled, unknown := scalers.scales(d.Wanted)
		if object.Touches(replicasField) {
			object.AutoscalersUnknown = unknown
		}
		if scaled || unknown != "" {
			object.Difference = object.Ignoring(replicasField)
		}
		if r.Wait && d.Live != nil {
			object.Unready, object.Excused = unready(ctx, o, object.Difference, scaled)
		}
		objects = append(objects, object)
	}
	bundled, err := r.missingBundled(ctx, o)
	return append(objects, bundled...), err
}

// missingBundled returns the CRDs of the chart's crds folders that do not exist.
// Those that do are not compared, since several releases may share them.
func (r *Release) missingBundled(ctx context.Context, o Observed) ([]Object, error) {
	if r.SkipCRDs || o.History.last().Chart == nil {
		return nil, nil
	}
	var missing []Object
	for _, file := range o.History.last().Chart.CRDObjects() {
		bundled, _ := kube.Objects(file.File.Data) // They were read when the revision was made.
		for _, object := range slices.DeleteFunc(bundled, r.ignoresAllOf) {
			o.Catalog.Place(object, r.Namespace)
			live, err := o.Get(ctx, object)
			if err == nil && live == nil && o.Catalog.Serves(object) {
				missing = append(missing, Object{Difference: apply.Difference{Wanted: r.markBundled(object)}})
			}
		}
	}
	return missing, context.Cause(ctx)
}

func (r *Release) ignoresAllOf(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.Ignore, func(rule Ignore) bool {
		return rule.matches(object) && len(rule.Fields) == 0
	})
}

func (r *Release) ignoredFields(object *unstructured.Unstructured) (fields []string) {
	for _, rule := range r.Ignore {
		if rule.matches(object) {
			fields = append(fields, rule.Fields...)
		}
	}
	return fields
}
