package kubecube

import (
	"cmp"
	"context"
	"embed"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

//go:embed additions
var additions embed.FS

// KubeCube is the converge.System of a pivot, or of a member.
type KubeCube struct {
	site access.Scope
	// pivot is nil on the pivot itself.
	pivot    *access.Scope
	spec     Spec
	releases release.Shelf

	// disturbed is set once this run has changed something, which may take a while to work.
	disturbed bool
	// tried counts what it has done about a missing heartbeat.
	tried int
}

// New touches nothing.
func New(site access.Scope, pivot *access.Scope, spec Spec) *KubeCube {
	return &KubeCube{site: site, pivot: pivot, spec: spec, releases: release.Shelf{}}
}

// Observed is one look.
type Observed struct {
	// UID identifies where it was looked for.
	UID string
	converge.Parts
}

// sides is one look at both clusters, which on the pivot are the same.
type sides struct {
	local, pivot access.Session
	// localAccount is empty while the local cluster cannot be read.
	localAccount string
}

// Compare implements converge.System.
func (*KubeCube) Compare(o Observed) converge.Plan { return o.Plan() }

// Prove implements converge.System. The last look has seen a heartbeat.
func (*KubeCube) Prove(ctx context.Context, last Observed, touched []string) error {
	return last.Prove(ctx, touched)
}

// Observe implements converge.System.
func (k *KubeCube) Observe(ctx context.Context) (o Observed, err error) {
	s := sides{local: k.site.Open(ctx)}
	if s.pivot = s.local; k.pivot != nil {
		s.pivot = k.pivot.Open(ctx)
	}
	if s.local.Problem == "" {
		if s.localAccount, err = k.localAccountName(ctx, s); err != nil {
			s.local.Fail("its accounts cannot be read", err)
		}
	}
	o.UID = s.local.UID + "/" + s.pivot.UID
	if k.site.Intent == access.Delete {
		err = k.leave(ctx, s, &o.Parts)
	} else if err = k.check(ctx, s, &o.Parts); err == nil && o.Settled() {
		err = k.install(ctx, s, &o.Parts)
	}
	return o, cmp.Or(context.Cause(ctx), err)
}

func (k *KubeCube) unreachable(s sides) (found []converge.Finding) {
	if s.local.Problem != "" {
		found = append(found, k.site.Obstacle(k.spec.Name, s.local.Problem, s.local.Next))
	}
	if k.pivot != nil && s.pivot.Problem != "" {
		found = append(found, k.site.Obstacle(k.spec.Name, "the pivot: "+s.pivot.Problem, s.pivot.Next))
	}
	return found
}

// check reports what keeps this cluster from being registered under its name.
func (k *KubeCube) check(ctx context.Context, s sides, parts *converge.Parts) error {
	stop := func(text, next string) { parts.Report(k.site.Obstacle(k.spec.Name, text, next)) }
	if parts.Report(k.unreachable(s)...); !parts.Settled() {
		return nil
	}
	if warning := VersionWarning(s.local.Catalog.Version()); warning != "" {
		parts.Report(converge.Finding{Subject: k.spec.Name, Severity: converge.Warning, Text: warning})
	}
	local, pivot := k.endpoints(s)
	if err := cmp.Or(objects.CheckReachable(local), objects.CheckReachable(pivot)); err != nil {
		stop(err.Error(), "set api_endpoint")
	}
	if k.pivot == nil {
		return nil
	}
	switch holder, err := k.nameHolder(ctx, s); {
	case err != nil:
		return err
	case s.local.UID == s.pivot.UID:
		stop("this cluster is the pivot, which is registered already", "give another cluster")
	case holder != "" && holder != s.local.UID:
		stop("another cluster is registered under this name", "choose another name, or remove that one first")
	}
	return nil
}

// nameHolder is the UID of the cluster that has this name on the pivot, "unknown" for one that Slipway did not register, or empty.
func (k *KubeCube) nameHolder(ctx context.Context, s sides) (string, error) {
	account, err := s.pivot.Client.Live(
		ctx,
		s.pivot.Catalog,
		kube.Named(corev1.SchemeGroupVersion.WithKind("ServiceAccount"), Namespace, k.pivotAccount(s)),
	)
	if err != nil {
		return "", err
	} else if account != nil {
		return account.GetAnnotations()[clusterNote], nil
	}
	registered, err := k.registration(ctx, s)
	if local, _ := k.endpoints(s); registered != nil && registered.Spec.Endpoint != local {
		return "unknown", err
	}
	return "", err
}
