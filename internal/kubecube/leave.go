package kubecube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/objects"
)

// leave deletes the Cluster while warden still runs, and the webhook configurations while their servers do.
func (k *KubeCube) leave(ctx context.Context, s sides, parts *converge.Parts) error {
	for _, problem := range k.unreachable(s) {
		if k.spec.Abandoned {
			parts.Report(
				converge.Finding{
					Subject:  k.spec.Name,
					Severity: converge.Warning,
					Text:     "is not cleaned: " + problem.Text,
				},
			)
		} else {
			parts.Report(k.site.Obstacle(k.spec.Name, problem.Text, k.abandonAdvice()))
		}
	}
	var local converge.Parts
	if s.local.Problem == "" {
		installed, seen, err := k.releases.Look(ctx, k.site, s.local, k.release(credentials{}))
		if err != nil || seen.Foreign(k.site) {
			parts.Report(installed.Findings...)
			return err
		}
		webhooks, err := k.webhooks(ctx, s)
		if err = errors.Join(err, objects.AddRemoval(ctx, &local, webhooks)); err != nil {
			return err
		}
		local = append(local, installed)
		for _, name := range []string{k.accountForPivot(s), accountPrefix} {
			if err := objects.AddRemoval(ctx, &local, k.account(s.local, name, s.local.UID)); err != nil {
				return err
			}
		}
	}
	if s.pivot.Problem != "" {
		*parts = append(*parts, local...)
		return nil
	}
	holder, err := k.nameHolder(ctx, s)
	ours := holder == "" || holder == k.site.UID
	if err == nil && ours {
		err = k.deregister(ctx, s, parts)
	}
	if *parts = append(*parts, local...); err == nil && ours && k.pivot != nil {
		err = objects.AddRemoval(ctx, parts, k.accounts(s)[1])
	}
	return err
}

func (k *KubeCube) abandonAdvice() string {
	return fmt.Sprintf(
		"bring it back; or, if it is gone for good, add %q to the provider's abandon_members",
		k.spec.Name,
	)
}

func (k *KubeCube) deregister(ctx context.Context, s sides, parts *converge.Parts) error {
	client, catalog := s.pivot.Client, s.pivot.Catalog
	all, err := client.All(ctx, catalog, clusterKind, "")
	var members []string
	var plan converge.Plan
	for _, object := range all {
		if object.GetName() != k.spec.Name {
			members = append(members, object.GetName())
			continue
		}
		plan.Then(
			converge.Step{
				Subject: k.spec.Name,
				Name:    "delete its Cluster",
				Next:    k.abandonAdvice(),
				Do: func(ctx context.Context) error {
					err := converge.Await(ctx, k.spec.WaitLimit, func(ctx context.Context) error {
						err := client.Collection(catalog, &object).Delete(ctx, k.spec.Name, metav1.DeleteOptions{})
						if apierrors.IsNotFound(err) {
							return nil
						}
						if err == nil && k.spec.Abandoned {
							err = client.Amend(ctx, catalog, &object, kube.NoFinalizers)
						}
						return errors.Join(err, errors.New("KubeCube has not let it go"))
					})
					if err != nil || !k.spec.Abandoned {
						return err
					}
					// It still has its connection to the member.
					return restartPivot(ctx, s)
				},
			},
		)
	}
	if k.pivot == nil && members != nil {
		plan.Report(
			k.site.Obstacle(k.spec.Name, "still has the members "+strings.Join(members, ", "), "remove them first"),
		)
	}
	parts.Add(plan)
	return err
}
