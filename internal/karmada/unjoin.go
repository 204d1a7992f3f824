package karmada

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

var workKind = schema.GroupVersionKind{Group: "work.karmada.io", Version: "v1alpha1", Kind: "Work"}

type work struct {
	Spec struct {
		Preserved bool `json:"preserveResourcesOnDeletion"`
		Workload  struct {
			Manifests []metav1.PartialObjectMetadata `json:"manifests"`
		} `json:"workload"`
	} `json:"spec"`
}

func (m *Member) executionSpace() string { return "karmada-es-" + m.spec.Name }

// leave deletes the Cluster while the agent can still remove its workloads, and only then the agent.
func (m *Member) leave(ctx context.Context, s sides) (parts converge.Parts, err error) {
	warn := func(text, next string) {
		parts.Report(converge.Finding{Subject: m.spec.Name, Kind: converge.Warning, Text: text, Next: next})
	}
	if s.own != nil && !slices.Contains([]string{"", m.site.Owner}, s.own.Annotations[ownerNote]) {
		warn("is left alone, since another resource has adopted it", "")
		return parts, nil
	}
	for side, visit := range map[string]access.Visit{"the member": s.member, "Karmada": s.karmada} {
		if visit.Problem != "" && m.spec.Abandoned {
			warn(side+" is not cleaned: "+visit.Problem, "")
		} else if visit.Problem != "" {
			parts.Report(m.site.Obstacle(m.spec.Name, side+": "+visit.Problem, m.abandonAdvice()))
		}
	}
	// The name may have passed to another cluster, and the cluster to another name.
	registered := s.karmada.Problem == "" && (s.own == nil || s.own.Spec.ID == m.site.UID)
	if registered && s.own != nil {
		works, err := s.karmada.Client.All(ctx, s.karmada.Catalog, workKind, m.executionSpace())
		if err != nil {
			return nil, err
		}
		force := m.spec.Abandoned && (s.member.Problem != "" || !meta.IsStatusConditionTrue(s.own.Status.Conditions, "Ready"))
		if going := propagated(works); going != "" && !force {
			warn("unjoining deletes from the member what Karmada has put there: "+going, "to keep a workload, set preserveResourcesOnDeletion in its policy")
		}
		var plan converge.Plan
		plan.Then(converge.Step{Subject: m.spec.Name, Name: "delete its Cluster", Next: m.abandonAdvice(), Do: func(ctx context.Context) error { return m.unjoin(ctx, s, force) }})
		parts.Add(plan)
	}
	if registered {
		if err := m.remove(ctx, s, "registration", &parts); err != nil {
			return nil, err
		}
	}
	if s.member.Problem != "" || !slices.Contains([]string{"", unknownClaim, m.spec.Name + " in " + m.hub.UID}, s.claim) {
		return parts, nil
	}
	if m.spec.Mode != Push {
		agents, _, err := m.releases.Look(ctx, m.site, s.member, m.agents(nil))
		if parts = append(parts, agents); err != nil {
			return nil, err
		}
		if certificate, _ := objects.Secret(ctx, s.member.Client, systemNamespace, proxyAgent); certificate != nil && certificate.Name != "" {
			parts.Add(converge.Plan{Stages: [][]converge.Step{{deleteSecretStep(s.member.Client, m.spec.Name, systemNamespace, proxyAgent)}}})
		}
		if err := m.remove(ctx, s, "credentials", &parts); err != nil {
			return nil, err
		}
	}
	err = m.remove(ctx, s, "accounts", &parts)
	return parts, err
}

func (m *Member) abandonAdvice() string {
	return fmt.Sprintf("bring it back; or, if it is gone for good, add %q to the provider's abandon_members", m.spec.Name)
}

func (m *Member) remove(ctx context.Context, s sides, part string, parts *converge.Parts) error {
	group, err := m.group(part, s, memberSecrets{})
	if err != nil {
		return err
	}
	plan, err := group.Remove(ctx)
	parts.Add(plan)
	return err
}

// spared reports whether an unjoin leaves a work's object in the member. A namespace or a CRD would take others' objects along.
func spared(object unstructured.Unstructured) bool {
	return slices.ContainsFunc(kube.As[work](object.Object).Spec.Workload.Manifests, func(m metav1.PartialObjectMetadata) bool {
		return m.Kind == "Namespace" || m.Kind == "CustomResourceDefinition"
	})
}

// propagated lists the first few objects that the works would take along.
func propagated(works []unstructured.Unstructured) string {
	const most = 10
	var all []string
	for _, object := range works {
		spec := kube.As[work](object.Object).Spec
		for _, manifest := range spec.Workload.Manifests {
			if !spec.Preserved && !spared(object) && manifest.Name != impersonator {
				all = append(all, kube.Title(kube.Named(manifest.GroupVersionKind(), manifest.Namespace, manifest.Name)))
			}
		}
	}
	slices.Sort(all)
	if len(all) > most {
		all = append(all[:most], fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(all, ", ")
}

// unjoin with force leaves the member's workloads where they are.
func (m *Member) unjoin(ctx context.Context, s sides, force bool) error {
	client, catalog := s.karmada.Client, s.karmada.Catalog
	// The agent's role is in the namespace that goes first, and it needs that role to let the works go.
	holdRole := func(ctx context.Context, patch string) (err error) {
		for _, kind := range []string{"Role", "RoleBinding"} {
			err = errors.Join(err, client.Amend(ctx, catalog, kube.Named(rbacv1.SchemeGroupVersion.WithKind(kind), m.executionSpace(), "slipway:agent:"+m.spec.Name), patch))
		}
		return err
	}
	// Karmada deletes from the member only what still has its finalizer.
	spare := func(ctx context.Context) (left int, err error) {
		works, err := client.All(ctx, catalog, workKind, m.executionSpace())
		for _, work := range works {
			if work.GetFinalizers() != nil && (force || spared(work)) {
				err = errors.Join(err, client.Amend(ctx, catalog, &work, kube.NoFinalizers))
			}
		}
		return len(works), err
	}
	if s.own.DeletionTimestamp == nil {
		_, err := spare(ctx)
		if err = errors.Join(err, holdRole(ctx, `{"metadata":{"finalizers":["slipway/unjoin"]}}`)); err != nil {
			return err
		}
		if err := client.Collection(catalog, m.object()).Delete(ctx, m.spec.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return converge.Await(ctx, m.spec.WaitLimit, func(ctx context.Context) error {
		if left, err := spare(ctx); err != nil || left > 0 {
			return errors.Join(err, fmt.Errorf("%d works in %s have not been removed from the member", left, m.executionSpace()))
		}
		if err := holdRole(ctx, kube.NoFinalizers); err != nil {
			return err
		}
		if live, err := client.Live(ctx, catalog, m.object()); err != nil || live != nil {
			return errors.Join(err, errors.New("karmada-controller-manager has not let the Cluster go"))
		}
		return nil
	})
}
