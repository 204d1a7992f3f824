package member

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube/apply"
)

const controllerManager = "karmada-controller-manager"

// restartForNewToken is the step, if any, that follows the change of a push member's token in Karmada.
// Before 1.19, Karmada goes on watching the member with the token that it had at its start.
func (in input) restartForNewToken() []converge.Step {
	m := in.m
	hasNewToken := func(d apply.Difference) bool {
		if d.Live == nil || d.Wanted.GetKind() != "Secret" || d.Wanted.GetName() != m.spec.Name {
			return false
		}
		return tokenIn(d.Live) != tokenIn(d.Wanted)
	}
	if m.spec.Mode != Push || m.hubRef == nil || m.hubRef.Version.AtLeast(1, 19) ||
		!slices.ContainsFunc(in.registration.Differences, hasNewToken) {
		return nil
	}
	step := m.subject.Step(StepRestartController, "restart "+controllerManager, func(ctx context.Context) error {
		outer, err := m.connectOuter(ctx)
		if err != nil {
			return err
		}
		return outer.Restart(ctx, m.hubRef.Namespace, controllerManager)
	})
	return []converge.Step{step.WithImpact(app.RestartImpact(m.hubRef.Namespace, controllerManager)...)}
}

func tokenIn(secret *unstructured.Unstructured) string {
	token, _, _ := unstructured.NestedString(secret.Object, "data", "token") // Any other shape has none.
	return token
}
