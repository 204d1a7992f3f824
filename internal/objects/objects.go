// Package objects keeps Kubernetes objects that are worked out from what is live, such as another cluster's token, and so cannot be in a Helm release.
package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const tokenLimit = time.Minute

// Group is objects that are written together, in their order.
type Group struct {
	// Subject stands before each finding, and Name in the step's name.
	Subject, Name string
	Visit         access.Session
	Wanted        []*unstructured.Unstructured
	// Ignored are fields that belong to others.
	Ignored []string
}

// Keep looks at the live objects, and plans to write those that differ.
func (g Group) Keep(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	differences, err := g.diff(ctx, g.Wanted)
	var due []*unstructured.Unstructured
	for _, d := range differences {
		title := kube.Title(d.Wanted)
		switch {
		case d.Unreadable != "":
			plan.Report(
				converge.Finding{
					Subject:  g.Subject,
					Severity: converge.Refusal,
					Text:     title + " cannot be read: " + d.Unreadable,
					Next:     "check the API and the credentials",
				},
			)
		case d.Missing():
			plan.Drift(g.Subject, "%s is missing", title)
		case d.Unchecked != "":
			plan.Drift(g.Subject, "%s cannot be compared: %s", title, d.Unchecked)
		case len(d.Changes) == 0:
			continue
		}
		for _, line := range d.Lines() {
			plan.Drift(g.Subject, "%s: %s", title, line)
		}
		due = append(due, d.Wanted)
	}
	if due != nil {
		plan.Then(
			converge.Step{
				Subject: g.Subject,
				Name:    "write " + g.Name,
				Do:      func(ctx context.Context) error { return g.Write(ctx, due...) },
			},
		)
	}
	return plan, err
}

func (g Group) diff(ctx context.Context, wanted []*unstructured.Unstructured) ([]kube.Difference, error) {
	differences, err := g.Visit.Client.Diff(ctx, g.Visit.Catalog, wanted)
	for i, d := range differences {
		differences[i] = d.Ignoring(g.Ignored...)
	}
	return differences, err
}

// Write applies objects on the server's side, and takes out what people have added to them.
func (g Group) Write(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := g.write(ctx, object); err != nil {
			return fmt.Errorf("%s: %w", kube.Title(object), err)
		}
	}
	return nil
}

func (g Group) write(ctx context.Context, object *unstructured.Unstructured) error {
	client, catalog := g.Visit.Client, g.Visit.Catalog
	if !catalog.Serves(object) {
		why, _ := catalog.Unserved(object)
		return errors.New(why)
	}
	_, err := client.Collection(catalog, object).
		Apply(ctx, object.GetName(), kube.Declared(object), metav1.ApplyOptions{FieldManager: kube.FieldManager, Force: true})
	if err != nil {
		return err
	}
	if kube.As[corev1.Secret](object.Object).Type == corev1.SecretTypeServiceAccountToken {
		return converge.Await(ctx, tokenLimit, func(ctx context.Context) error {
			secret, err := Secret(ctx, client, object.GetNamespace(), object.GetName())
			if err == nil && secret.Data[corev1.ServiceAccountTokenKey] == nil {
				return errors.New(
					"it has no token; kube-controller-manager must run its serviceaccount-token controller",
				)
			}
			return err
		})
	}
	left, err := g.diff(ctx, []*unstructured.Unstructured{object})
	if err != nil || len(left[0].Changes) == 0 {
		return err
	}
	return client.Mend(ctx, catalog, left[0])
}

// Remove plans to delete the objects, last first. It keeps namespaces, and what a Helm release has taken over.
func (g Group) Remove(ctx context.Context) (converge.Plan, error) {
	var plan converge.Plan
	var going []*unstructured.Unstructured
	for _, object := range slices.Backward(g.Wanted) {
		live, err := g.Visit.Client.Live(ctx, g.Visit.Catalog, object)
		if err != nil {
			return plan, fmt.Errorf("look for %s: %w", kube.Title(object), err)
		}
		if live == nil || kube.Is(live, "", "Namespace") {
			continue
		}
		// These are credentials and webhook configurations, which do harm when they are left behind.
		deletion := kube.Deletion{Live: live, Claim: kube.ClaimMade, DeleteData: true}
		if release := live.GetAnnotations()[kube.ReleaseNameNote]; release != object.GetAnnotations()[kube.ReleaseNameNote] &&
			release != "" {
			deletion.Claim = kube.ClaimForeign
			deletion.Holder = "the Helm release " + release
		}
		if why := deletion.ReasonToKeep(); why != "" {
			plan.Report(kube.KeptWarning(live, why))
			continue
		}
		going = append(going, live)
	}
	if going != nil {
		plan.Then(converge.Step{Subject: g.Subject, Name: "delete " + g.Name, Do: func(ctx context.Context) error {
			for _, live := range going {
				if err := g.Visit.Client.DeleteLive(ctx, g.Visit.Catalog, live); err != nil {
					return fmt.Errorf("%s: %w", kube.Title(live), err)
				}
			}
			return nil
		}})
	}
	return plan, nil
}

// AddRemoval appends a part for each group, which removes its objects.
func AddRemoval(ctx context.Context, parts *converge.Parts, groups ...Group) error {
	for _, group := range groups {
		plan, err := group.Remove(ctx)
		if err != nil {
			return err
		}
		parts.Add(plan)
	}
	return nil
}

// Secret is empty when there is none.
func Secret(ctx context.Context, client *kube.Client, namespace, name string) (*corev1.Secret, error) {
	secret, err := client.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{}, nil
	}
	return secret, err
}
