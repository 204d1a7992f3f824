package kubecube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

func (k *KubeCube) endpoints(s sides) (local, pivot string) {
	if s.local.Problem == "" {
		local = cmp.Or(k.spec.Endpoint, k.site.Endpoint(s.local))
	}
	if k.pivot == nil {
		return local, local
	}
	return local, cmp.Or(k.spec.PivotEndpoint, k.pivot.Endpoint(s.pivot))
}

// install lists the parts in the order in which they are made.
func (k *KubeCube) install(ctx context.Context, s sides, parts *converge.Parts) error {
	c, err := k.readCredentials(ctx, s)
	if err != nil {
		return err
	}
	if c.pivotKeys != nil && c.pivotKeys.JWT == "" {
		parts.Report(
			k.site.Obstacle(
				k.spec.Name,
				"the pivot has no Secret "+Namespace+"/"+keysSecret,
				"apply its "+Kind+" first",
			),
		)
		return nil
	}
	installed, seen, err := k.releases.Look(ctx, k.site, s.local, k.release(c))
	if err != nil || seen.Foreign(k.site) {
		parts.Report(installed.Findings...)
		return err
	}
	for _, account := range k.accounts(s) {
		plan, err := account.Keep(ctx)
		if parts.Add(plan); err != nil {
			return err
		}
	}
	webhooks, err := k.webhooks(ctx, s)
	// KubeCube does not start while one of its Clusters has credentials that fail.
	if err == nil && parts.Settled() {
		err = k.compareCredentials(ctx, s, c.local, parts)
	}
	// During an upgrade their servers are down, and may come back with another CA.
	if err == nil && seen.Candidate != nil {
		err = objects.AddRemoval(ctx, parts, webhooks)
	}
	if err != nil {
		return err
	}
	if *parts = append(*parts, installed); parts.Settled() {
		plan, err := webhooks.Keep(ctx)
		if parts.Add(plan); err != nil {
			return err
		}
		k.warnOfExpiry(keysIn(seen.History.Last().Config), parts)
	}
	if k.disturbed = k.disturbed || !parts.Settled(); !parts.Settled() {
		return nil
	}
	plan, err := k.compareHeartbeat(ctx, s)
	if parts.Add(plan); k.pivot == nil && parts.Settled() {
		parts.Add(k.compareConsole(ctx))
	}
	return err
}

// release runs no hook: Slipway makes the certificates, HNC's namespace and the webhooks itself, and so can keep them.
func (k *KubeCube) release(c credentials) release.Spec {
	spec := release.Spec{
		Name:            releaseName,
		Namespace:       Namespace,
		Origin:          k.spec.Origin,
		CreateNamespace: true,
		Wait:            true,
		WaitLimit:       k.spec.WaitLimit,
		MaxHistory:      5,
		Values: k.spec.values(
			k.pivot != nil,
			chart.Digest(c.local, c.pivot, cmp.Or(c.pivotKeys, &keys{}).JWT),
		),
		// People change these in the console.
		Ignore: []release.Ignore{{Kind: "User", Fields: []string{"spec"}}, {Kind: "Hotplug", Fields: []string{"spec"}}},
	}
	// Warden adds a rule to these for each CRD that it finds.
	for _, role := range []string{"platform-admin", "reviewer", "tenant-admin", "project-admin", "tenant-admin-cluster", "project-admin-cluster"} {
		spec.Ignore = append(
			spec.Ignore,
			release.Ignore{Kind: "ClusterRole", Name: "aggregate-to-" + role, Fields: []string{"rules"}},
		)
	}
	given := k.spec.Given
	if given == nil {
		return spec
	}
	spec.Inputs = &release.Inputs{
		Amend: amend,
		Chart: func(ctx context.Context) (*chart.Chart, error) {
			upstream, err := given.Chart(ctx)
			if err != nil {
				return nil, err
			}
			return upstream.With("additions/", additions)
		},
		Secret: func(ctx context.Context, client *kube.Client, previous chart.Values) (chart.Values, error) {
			kept, err := readKeys(ctx, client)
			if err != nil {
				return nil, err
			}
			settled, err := given.settle(cmp.Or(keysIn(previous), kept), c.pivotKeys)
			return settled.secretValues(c.local, c.pivot), err
		},
	}
	return spec
}

// webhooks are those that the chart leaves in a ConfigMap, for a hook to apply once their servers run.
func (k *KubeCube) webhooks(ctx context.Context, s sides) (objects.Group, error) {
	group := objects.Group{Subject: k.spec.Name, Name: "its webhook configurations", Visit: s.local}
	static, err := s.local.Client.CoreV1().
		ConfigMaps(Namespace).
		Get(ctx, "kubecube-static-resources", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return group, nil
	} else if err != nil {
		return group, err
	}
	for _, name := range slices.Sorted(maps.Keys(static.Data)) {
		found, err := kube.Objects([]byte(static.Data[name]))
		if err != nil {
			return group, fmt.Errorf("%s in the ConfigMap %s: %w", name, static.Name, err)
		}
		group.Wanted = append(group.Wanted, found...)
	}
	return group, nil
}

func (k *KubeCube) warnOfExpiry(deployed keys, parts *converge.Parts) {
	const notice = 30 * 24 * time.Hour
	if cert, err := pki.ParseCert(deployed.Certificate); err == nil && time.Until(cert.NotAfter) < notice {
		parts.Report(converge.Finding{
			Subject:  k.spec.Name,
			Severity: converge.Warning,
			Text:     "its certificate ends on " + cert.NotAfter.Format(time.DateOnly),
			Next:     "give a new one in the certificates block",
		})
	}
}

func (k *KubeCube) compareConsole(ctx context.Context) (plan converge.Plan) {
	const fix = "check that address is a node of the cluster, and that no firewall is in the way"
	url := ConsoleURL(k.spec.Address)
	question := access.Question{
		URL:      url + "/",
		Expected: "a page",
		Accept:   func(body []byte) bool { return len(body) > 0 },
	}
	switch onlyInside, err := k.site.Ask(ctx, question); {
	case err != nil:
		plan.Report(
			converge.Finding{Subject: k.spec.Name, Text: "does not answer at " + url + ": " + err.Error(), Next: fix},
		)
		plan.Then(
			converge.Step{
				Subject: k.spec.Name,
				Name:    "wait for " + url,
				Next:    fix,
				Do: func(ctx context.Context) error {
					return converge.Await(ctx, min(time.Minute, k.spec.WaitLimit), func(ctx context.Context) error {
						_, err := k.site.Ask(ctx, question)
						return err
					})
				},
			},
		)
	case onlyInside:
		plan.Report(
			converge.Finding{
				Subject:  k.spec.Name,
				Severity: converge.Warning,
				Text:     "answers at " + url + " from the cluster's hosts, but not from this machine",
			},
		)
	}
	return plan
}
