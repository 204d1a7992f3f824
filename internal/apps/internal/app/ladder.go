package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/preview"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// StepRemedy climbs a Ladder.
const StepRemedy converge.StepKind = "try-remedies"

// steadyFor is how long something that was seen broken must work without a break, to count as repaired.
// That is longer than one heartbeat of KubeCube's counts as fresh.
const steadyFor = 15 * time.Second

// briefWait is how long a repair waits for a fault to pass by itself, when nothing has been changed.
const briefWait = 5 * time.Second

// Remedy is one thing to try. Its name is shown in the progress log.
type Remedy struct {
	Name string
	Do   func(context.Context) error
	// Impact is what it disrupts, if it comes to be tried.
	Impact []converge.Impact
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

// Step is the one step that climbs the ladder, for a fault that has been observed.
//
// It waits in full before the first remedy if earlier steps may just have removed the cause, and otherwise briefly.
// One good answer does not end it, since the next observation may find the same fault, and no step runs twice.
func (l Ladder) Step(subject access.Subject, intent access.Intent, name string, cause error) converge.Step {
	hold := min(steadyFor, l.Limit)
	steady := l
	steady.Limit += hold
	steady.Check = func(ctx context.Context) error { return checkThroughout(ctx, hold, l.Check) }
	var impacts []converge.Impact
	for _, remedy := range l.Remedies(cause) {
		impacts = append(impacts, preview.Provided("nothing milder helps", remedy.Impact...)...)
	}
	if intent.IsChange() || len(l.Remedies(cause)) == 0 {
		return subject.Step(StepRemedy, name, steady.Climb).WithImpact(impacts...)
	}
	return subject.Step(StepRemedy, name, func(ctx context.Context) error {
		if !converge.FollowsOtherSteps(ctx) {
			return steady.tryRemedies(ctx, hold+briefWait)
		}
		bounded, cancel := context.WithTimeout(ctx, l.Limit)
		defer cancel()
		_ = l.awaitPods(bounded) // In a repair, a pod that does not start may be just what a remedy mends.
		return steady.tryRemedies(ctx, steady.Limit)
	}).WithImpact(impacts...)
}

// checkThroughout repeats the check for the period, and returns its first failure.
func checkThroughout(ctx context.Context, period time.Duration, check func(context.Context) error) error {
	const checks = 30
	end := time.Now().Add(period)
	for {
		if err := check(ctx); err != nil || !time.Now().Before(end) {
			return err
		}
		if ctx.Err() != nil {
			return errors.New("it has only just begun to work")
		}
		time.Sleep(period / checks)
	}
}

// Climb waits for the pods, and then tries remedies until Check passes.
func (l Ladder) Climb(ctx context.Context) error {
	if err := l.awaitPods(ctx); err != nil {
		return err
	}
	return l.tryRemedies(ctx, l.Limit)
}

// tryRemedies waits for Check to pass. If it does not, it tries each remedy once, and waits again after each.
func (l Ladder) tryRemedies(ctx context.Context, firstWait time.Duration) error {
	tried := map[string]bool{}
	for limit := min(firstWait, l.Limit); ; limit = l.Limit {
		cause := converge.Await(ctx, limit, l.Check)
		if cause == nil || ctx.Err() != nil {
			return cause
		}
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
	}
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
	return Remedy{Name: "restart " + deployment, Do: restart, Impact: RestartImpact(namespace, deployment)}
}

// RestartImpact is that of deleting a Deployment's pods.
func RestartImpact(namespace, deployment string) []converge.Impact {
	title := "Deployment " + namespace + "/" + deployment
	return []converge.Impact{
		{Kind: converge.Roll, Object: title},
		{Kind: converge.Interrupt, Object: title, Note: "its pods stop before the new ones are ready"},
	}
}
