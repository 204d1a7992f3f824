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
)

// Observed is one look at a release. It has a candidate when a new revision may be due, and otherwise the live objects.
type Observed struct {
	access.Session
	At        time.Time
	History   History
	Candidate *Candidate
	Objects   []Object
}

// Object is one of the deployed revision's.
type Object struct {
	kube.Difference
	// Unready is judged only for a release that waits.
	Unready string
	// ReplicasUnjudged says why replicas that differ from the chart's are left alone.
	ReplicasUnjudged string
}

// Observe implements converge.System.
func (r *Release) Observe(ctx context.Context) (Observed, error) {
	return r.ObserveIn(ctx, r.Open(ctx))
}

// ObserveIn is for several releases that share one visit to their cluster.
func (r *Release) ObserveIn(ctx context.Context, visit access.Session) (Observed, error) {
	o := Observed{Session: visit, At: time.Now()}
	if o.Problem != "" {
		return o, context.Cause(ctx)
	}
	var err error
	if o.History, err = ReadHistory(o.Client, r.Namespace, r.Name); err != nil {
		o.Fail("its records cannot be read", err)
		return o, context.Cause(ctx)
	}
	if last := o.History.Last(); last != nil {
		if format, _ := strconv.Atoi(last.Labels[formatLabel]); format > Format {
			o.Problem, o.Next = fmt.Sprintf(
				"has format %d, and this provider knows only %d",
				format,
				Format,
			), "upgrade the provider"
			return o, nil
		}
		if r.Inputs == nil {
			// What the record has beyond the public values has been given in secret.
			r.secret = chart.Beyond(last.Config, r.Values)
		}
	}
	switch {
	case r.Intent == access.Delete:
	case r.Inputs != nil && r.outdated(o.History) != "":
		o.Candidate, err = r.prepare(ctx, o)
	case o.History.Installed() && o.History.status() == helm.StatusDeployed:
		// A repair's errors must be redacted too.
		if err = r.learnSecret(ctx, o.Client, o.History.Last().Config); err == nil {
			o.Objects, err = r.inspect(ctx, o)
		}
	}
	return o, r.redact(err)
}

// deployed returns the objects of a revision, as Helm has made them.
func (r *Release) deployed(catalog kube.Catalog, revision *helm.Release) ([]*unstructured.Unstructured, error) {
	objects, err := kube.Objects([]byte(revision.Manifest))
	if err != nil {
		return nil, fmt.Errorf("the manifest of revision %d cannot be read", revision.Version)
	}
	catalog = extended(catalog, objects)
	for _, object := range objects {
		catalog.Place(object, r.Namespace)
		r.stamp(object)
	}
	return objects, nil
}

func (r *Release) inspect(ctx context.Context, o Observed) ([]Object, error) {
	wanted, err := r.deployed(o.Catalog, o.History.Last())
	if err != nil {
		return nil, err
	}
	wanted = slices.DeleteFunc(wanted, r.ignoresAllOf)
	differences, err := o.Client.Diff(ctx, o.Catalog, wanted)
	if err != nil {
		return nil, err
	}
	scalers := readAutoscalers(ctx, o.Client, o.Catalog, wanted)
	var objects []Object
	for _, d := range differences {
		object := Object{Difference: d.Ignoring(r.ignoredFields(d.Wanted)...)}
		scaled, unknown := scalers.scales(d.Wanted)
		if object.Touches(replicasField) {
			object.ReplicasUnjudged = unknown
		}
		if scaled || unknown != "" {
			object.Difference = object.Ignoring(replicasField)
		}
		if r.Wait && d.Live != nil {
			object.Unready = unready(ctx, o.Client, o.Catalog, d.Live, scaled)
		}
		objects = append(objects, object)
	}
	bundled, err := r.missingBundled(ctx, o)
	return append(objects, bundled...), err
}

// missingBundled asks no more of the CRDs in a crds folder than that they exist: several releases may share them.
func (r *Release) missingBundled(ctx context.Context, o Observed) ([]Object, error) {
	if r.SkipCRDs || o.History.Last().Chart == nil {
		return nil, nil
	}
	var missing []Object
	for _, file := range o.History.Last().Chart.CRDObjects() {
		bundled, _ := kube.Objects(file.File.Data) // They were read when the revision was made.
		for _, object := range slices.DeleteFunc(bundled, r.ignoresAllOf) {
			o.Catalog.Place(object, r.Namespace)
			if live, err := o.Client.Live(
				ctx,
				o.Catalog,
				object,
			); err == nil && live == nil &&
				o.Catalog.Serves(object) {
				missing = append(missing, Object{Difference: kube.Difference{Wanted: r.markBundled(object)}})
			}
		}
	}
	return missing, context.Cause(ctx)
}

func (r *Release) ignoresAllOf(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(
		r.Ignore,
		func(rule Ignore) bool { return rule.matches(object) && len(rule.Fields) == 0 },
	)
}

func (r *Release) ignoredFields(object *unstructured.Unstructured) (fields []string) {
	for _, rule := range r.Ignore {
		if rule.matches(object) {
			fields = append(fields, rule.Fields...)
		}
	}
	return fields
}

// unready prefers a pod's reason, and names no pod, so that the same fault gives the same line.
func unready(
	ctx context.Context,
	client *kube.Client,
	catalog kube.Catalog,
	live *unstructured.Unstructured,
	scaled bool,
) string {
	reason := client.Readiness(ctx, catalog, live).Reason
	if reason == "" {
		return ""
	}
	pods, _, _ := client.Pods(ctx, live) // The object's own reason will do.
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
