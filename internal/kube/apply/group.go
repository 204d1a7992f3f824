package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/kube/ownership"
)

// The kinds of a group's steps and findings.
const (
	StepWrite  converge.StepKind = "write-objects"
	StepDelete converge.StepKind = "delete-objects"

	FindingMissing    converge.FindingKind = "object-missing"
	FindingChanged    converge.FindingKind = "object-changed"
	FindingUnreadable converge.FindingKind = "object-unreadable"
)

// Group is objects that are written together, in their order. It is for objects that follow from what is live,
// such as another cluster's token, and so cannot be in a Helm release.
type Group struct {
	// Subject stands before each finding, and Name in the step's name.
	Subject, Name string
	API           kube.API
	Wanted        []*unstructured.Unstructured
	// Ignored are fields that belong to others.
	Ignored []string
}

// ObservedGroup is a group, with how each live object differs. Its zero value plans nothing.
type ObservedGroup struct {
	Group
	Differences []Difference
	// oldTokens are the Secrets of service accounts whose token is from a key that the cluster is giving up.
	oldTokens []*corev1.Secret
}

// Observe compares each object with the live one.
func (g Group) Observe(ctx context.Context) (ObservedGroup, error) {
	differences, err := Diff(ctx, g.API, g.Wanted)
	o := ObservedGroup{Group: g, Differences: differences}
	for i, d := range differences {
		differences[i] = d.Ignoring(g.Ignored...)
		if d.Live == nil || !isTokenSecret(d.Live) {
			continue
		}
		secret := new(kube.As[corev1.Secret](d.Live.Object))
		isOld, failure := g.API.Client.HasOldToken(ctx, secret)
		if isOld {
			o.oldTokens = append(o.oldTokens, secret)
		}
		err = errors.Join(err, failure)
	}
	return o, err
}

// Plan reports the objects that differ, and writes them in one step.
func (o ObservedGroup) Plan() (plan converge.Plan) {
	var due []*unstructured.Unstructured
	var impacts []converge.Impact
	for _, d := range o.Differences {
		if findings := o.findings(d); findings != nil {
			plan.Report(findings...)
			due = append(due, d.Wanted)
			impacts = append(impacts, d.Impact()...)
		}
	}
	if due != nil {
		write := o.step(StepWrite, "write", func(ctx context.Context) error { return o.Write(ctx, due...) })
		plan.Then(write.WithImpact(impacts...))
	}
	for _, secret := range o.oldTokens {
		title := "Secret " + secret.Namespace + "/" + secret.Name
		text := title + " has a token from an old key"
		plan.Report(converge.Finding{Kind: FindingChanged, Subject: o.Subject, Text: text})
		renew := o.step(StepWrite, "renew the token in "+title+", of", func(ctx context.Context) error {
			return o.API.Client.RenewToken(ctx, secret.Namespace, secret.Name)
		})
		plan.Then(renew.WithImpact(converge.Impact{Kind: converge.Update, Object: title}))
	}
	return plan
}

func (g Group) step(kind converge.StepKind, verb string, do func(context.Context) error) converge.Step {
	return converge.Step{Kind: kind, Subject: g.Subject, Name: verb + " " + g.Name, Do: do}
}

func (g Group) findings(d Difference) (findings []converge.Finding) {
	finding := func(kind converge.FindingKind, text string) converge.Finding {
		return converge.Finding{Kind: kind, Subject: g.Subject, Text: kube.Title(d.Wanted) + text}
	}
	switch {
	case d.Unreadable != "":
		refusal := finding(FindingUnreadable, " cannot be read: "+d.Unreadable)
		refusal.Severity = converge.Refusal
		refusal.Next = kube.ReadAdvice(d.Unreadable)
		findings = append(findings, refusal)
	case d.Missing():
		findings = append(findings, finding(FindingMissing, " is missing"))
	case d.Unchecked != "":
		findings = append(findings, finding(FindingChanged, " cannot be compared: "+d.Unchecked))
	}
	for _, line := range d.Lines() {
		findings = append(findings, finding(FindingChanged, ": "+line))
	}
	return findings
}

// Write applies objects of the group, and takes out what people have added to them.
func (g Group) Write(ctx context.Context, objects ...*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := g.write(ctx, object); err != nil {
			return fmt.Errorf("%s: %w", kube.Title(object), err)
		}
	}
	return nil
}

func (g Group) write(ctx context.Context, object *unstructured.Unstructured) error {
	err := Object(ctx, g.API, object)
	// An edit may stand in the way of an apply, and a repair takes it out.
	if apierrors.IsInvalid(err) {
		if err = RemoveAdditions(ctx, g.API, object, g.Ignored...); err == nil {
			err = Object(ctx, g.API, object)
		}
	}
	if err == nil {
		err = RemoveAdditions(ctx, g.API, object, g.Ignored...)
	}
	if err != nil || !isTokenSecret(object) {
		return err
	}
	return g.API.Client.AwaitToken(ctx, object.GetNamespace(), object.GetName())
}

func isTokenSecret(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Secret" &&
		kube.As[corev1.Secret](object.Object).Type == corev1.SecretTypeServiceAccountToken
}

// leftover is a group with those of its objects that are live, last first.
type leftover struct {
	Group
	deletions []ownership.Deletion
}

// ObserveRemoval looks for the groups' objects. It passes over namespaces, which are never deleted.
func ObserveRemoval(ctx context.Context, groups ...Group) (removal Removal, err error) {
	for _, group := range groups {
		left := leftover{Group: group}
		for _, object := range slices.Backward(group.Wanted) {
			live, err := group.API.Get(ctx, object)
			if err != nil {
				return nil, fmt.Errorf("look for %s: %w", kube.Title(object), err)
			}
			if live != nil && !kube.Is(live, "", "Namespace") {
				left.deletions = append(left.deletions, deletionOf(object, live))
			}
		}
		removal = append(removal, left)
	}
	return removal, nil
}

// deletionOf keeps an object that a Helm release has taken over.
func deletionOf(wanted, live *unstructured.Unstructured) ownership.Deletion {
	deletion := ownership.OfRegistration(live)
	release := live.GetAnnotations()[kube.ReleaseNameAnnotation]
	if release != "" && release != wanted.GetAnnotations()[kube.ReleaseNameAnnotation] {
		deletion.Claim, deletion.Holder = ownership.Foreign, "the Helm release "+release
	}
	return deletion
}

func (g Group) delete(ctx context.Context, deletions []ownership.Deletion) error {
	for _, deletion := range deletions {
		if err := deletion.Delete(ctx, g.API); err != nil {
			return fmt.Errorf("%s: %w", kube.Title(deletion.Live), err)
		}
	}
	return nil
}

// HasFinalizer reports whether any object that is left has the finalizer.
func (r Removal) HasFinalizer(name string) bool {
	has := func(deletion ownership.Deletion) bool { return slices.Contains(deletion.Live.GetFinalizers(), name) }
	return slices.ContainsFunc(r, func(left leftover) bool { return slices.ContainsFunc(left.deletions, has) })
}
