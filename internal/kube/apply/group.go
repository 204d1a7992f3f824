package apply

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// The kinds of a group's steps and findings.
const (
	StepWrite  converge.StepKind = "write-objects"
	StepDelete converge.StepKind = "delete-objects"

	FindingMissing    converge.FindingKind = "object-missing"
	FindingChanged    converge.FindingKind = "object-changed"
	FindingUnreadable converge.FindingKind = "object-unreadable"
)

// tokenLimit is how long Kubernetes may take to fill a service account's Secret.
const tokenLimit = time.Minute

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
}

// Observe compares each object with the live one.
func (g Group) Observe(ctx context.Context) (ObservedGroup, error) {
	differences, err := Diff(ctx, g.API, g.Wanted)
	for i, d := range differences {
		differences[i] = d.Ignoring(g.Ignored...)
	}
	return ObservedGroup{Group: g, Differences: differences}, err
}

// Plan reports the objects that differ, and writes them in one step.
func (o ObservedGroup) Plan() (plan converge.Plan) {
	var due []*unstructured.Unstructured
	for _, d := range o.Differences {
		if findings := o.findings(d); findings != nil {
			plan.Report(findings...)
			due = append(due, d.Wanted)
		}
	}
	if due != nil {
		plan.Then(converge.Step{
			Kind: StepWrite, Subject: o.Subject, Name: "write " + o.Name,
			Do: func(ctx context.Context) error { return o.Write(ctx, due...) },
		})
	}
	return plan
}

func (g Group) findings(d Difference) (findings []converge.Finding) {
	finding := func(kind converge.FindingKind, text string) converge.Finding {
		return converge.Finding{Kind: kind, Subject: g.Subject, Text: kube.Title(d.Wanted) + text}
	}
	switch {
	case d.Unreadable != "":
		refusal := finding(FindingUnreadable, " cannot be read: "+d.Unreadable)
		refusal.Severity = converge.Refusal
		refusal.Next = "check the API and the credentials"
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
	if err := Object(ctx, g.API, object); err != nil {
		return err
	}
	if kube.As[corev1.Secret](object.Object).Type != corev1.SecretTypeServiceAccountToken {
		return RemoveAdditions(ctx, g.API, object, g.Ignored...)
	}
	return converge.Await(ctx, tokenLimit, func(ctx context.Context) error {
		secret, err := g.API.Client.Secret(ctx, object.GetNamespace(), object.GetName())
		if err == nil && secret.Data[corev1.ServiceAccountTokenKey] == nil {
			return errors.New("it has no token; kube-controller-manager must run its serviceaccount-token controller")
		}
		return err
	})
}
