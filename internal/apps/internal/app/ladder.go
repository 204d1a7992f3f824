package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// StepRemedy climbs a Ladder.
const StepRemedy converge.StepKind = "try-remedies"

// shortWait is how long a repair waits before its first remedy. Its earlier steps may just have removed the cause.
const shortWait = 20 * time.Second

// Remedy is one thing to try. Its name is shown in the progress log.
type Remedy struct {
	Name string
	Do   func(context.Context) error
}

// Ladder gets something working whose objects are all as declared, by ever stronger remedies.
type Ladder struct {
	// Check says what does not work.
	Check func(context.Context) error
	// Remedies lists those for an error of Check, mildest first.
	Remedies func(cause error) []Remedy
	// AwaitPods, if set, waits for the pods that a change or a remedy has started.
	AwaitPods func(context.Context) error
	// Explain adds to the error when no remedy has helped.
	Explain func(context.Context) string
	// Limit is how long Check may take to pass once the pods run.
	Limit time.Duration
}

// Step is the one step that climbs the ladder, for a cause that has been observed.
// After a create or an edit it waits in full before the first remedy, and in a repair only briefly.
func (l Ladder) Step(subject access.Subject, intent access.Intent, name string, cause error) converge.Step {
	if intent.IsChange() || len(l.Remedies(cause)) == 0 {
		return subject.Step(StepRemedy, name, l.Climb)
	}
	return subject.Step(StepRemedy, name, func(ctx context.Context) error {
		return l.climbFrom(ctx, converge.Await(ctx, min(shortWait, l.Limit), l.Check))
	})
}

// Climb waits for Check to pass. If it does not, it tries each remedy once, and waits again after each.
func (l Ladder) Climb(ctx context.Context) error {
	if err := l.awaitPods(ctx); err != nil {
		return err
	}
	return l.climbFrom(ctx, converge.Await(ctx, l.Limit, l.Check))
}

func (l Ladder) climbFrom(ctx context.Context, cause error) error {
	tried := map[string]bool{}
	for cause != nil && ctx.Err() == nil {
		remedies := l.Remedies(cause)
		i := slices.IndexFunc(remedies, func(remedy Remedy) bool { return !tried[remedy.Name] })
		if i < 0 {
			return fmt.Errorf("%w%s", cause, l.Explain(ctx))
		}
		tried[remedies[i].Name] = true
		if err := converge.Substep(ctx, remedies[i].Name, remedies[i].Do); err != nil {
			return fmt.Errorf("%s: %w", remedies[i].Name, err)
		}
		if err := l.awaitPods(ctx); err != nil {
			return err
		}
		cause = converge.Await(ctx, l.Limit, l.Check)
	}
	return cause
}

func (l Ladder) awaitPods(ctx context.Context) error {
	if l.AwaitPods == nil {
		return nil
	}
	return l.AwaitPods(ctx)
}

// Restart is the remedy that replaces a Deployment's pods.
func Restart(client *kube.Client, namespace, deployment string) Remedy {
	restart := func(ctx context.Context) error { return client.Restart(ctx, namespace, deployment) }
	return Remedy{"restart " + deployment, restart}
}
