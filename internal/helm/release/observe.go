package release

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	helm "helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ready"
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

func (r *Release) inspect(ctx context.Context, o Observed) ([]Object, error) {
	wanted, err := r.revisionObjects(o.Catalog, o.History.last())
	if err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, r.ignoresAllOf)
	differences, err := apply.Diff(ctx, o.API, wanted)
	if err != nil {
		return nil, err
	}
	scalers := readAutoscalers(ctx, o.API, wanted)
	var objects []Object
	for _, d := range differences {
		object := Object{Difference: d.Ignoring(r.ignoredFields(d.Wanted)...)}
		scaled, unknown := scalers.scales(d.Wanted)
		if object.Touches(replicasField) {
			object.AutoscalersUnknown = unknown
		}
		if scaled || unknown != "" {
			object.Difference = object.Ignoring(replicasField)
		}
		if r.Wait && d.Live != nil {
			object.Unready = unready(ctx, o.API, d.Live, scaled)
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

// unready says why an object is not ready, or is empty.
// It prefers a pod's reason, and names no pod, so that the same fault gives the same line.
func unready(ctx context.Context, api kube.API, live *unstructured.Unstructured, scaled bool) string {
	reason := ready.Check(ctx, api, live).Reason
	if reason == "" {
		return ""
	}
	pods, _, _ := ready.Pods(ctx, api.Client, live) // The object's own reason will do.
	if scaled && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return kube.PodProblem(pod) == "" }) {
		return ""
	}
	for _, pod := range pods {
		if problem := kube.PodProblem(pod); problem != "" {
			return "a pod: " + problem
		}
	}
	return reason
}
