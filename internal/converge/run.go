package converge

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// disruptionLimit bounds a disruptive step, which no longer answers to the caller's context.
const disruptionLimit = time.Hour

// Options are what the caller knows about an apply.
type Options struct {
	// Name stands for the system as a whole in progress lines and errors.
	Name string
	// Shown holds the drift lines of the plan that the user approved.
	Shown []string
	// Edited holds the subjects whose own settings that plan changed.
	Edited []string
	// Parallel bounds the steps that run at once. Zero is no bound.
	Parallel int
	// Progress receives a line when a step starts and when it ends. It is called concurrently.
	Progress func(line string)
}

// Look observes and compares, and changes nothing.
func Look[O any](ctx context.Context, system System[O]) (O, Plan, error) {
	observed, err := system.Observe(ctx)
	if err != nil {
		return observed, Plan{}, err
	}
	return observed, system.Compare(observed), nil
}

// Run executes plans until one has no step, and then proves the result.
// It returns the last observation, and the last plan, which holds what could not be repaired.
func Run[O any](ctx context.Context, system System[O], options Options) (O, Plan, error) {
	var touched []string
	executed := map[string]bool{}
	for {
		observed, plan, err := Look(ctx, system)
		if err != nil {
			return observed, plan, err
		}
		if refusals := append(plan.Of(Refusal), options.unapproved(plan)...); len(refusals) > 0 {
			return observed, plan, &RefusedError{Findings: refusals, Midway: len(executed) > 0}
		}
		if plan.Idle() {
			return observed, plan, options.perform(ctx, Step{
				Subject: options.Name, Name: "prove that it works",
				Do: func(ctx context.Context) error { return system.Prove(ctx, observed, touched) },
			})
		}
		signature := strings.Join(append(plan.Lines(), plan.Outline()...), "\n")
		if executed[signature] {
			return observed, plan, &StuckError{Findings: plan.Of(Repairable, Lasting), Steps: plan.Outline()}
		}
		executed[signature] = true
		for _, stage := range plan.Stages {
			if err := options.execute(ctx, stage); err != nil {
				return observed, plan, err
			}
			for _, step := range stage {
				touched = append(touched, step.Subject)
			}
		}
	}
}

// unapproved turns grave repairs that the plan did not show into refusals.
func (o Options) unapproved(plan Plan) []Finding {
	var refusals []Finding
	for _, f := range plan.Of(Repairable) {
		shown := func(line string) bool { return strings.HasPrefix(line, f.Subject+": "+f.Consent) }
		if f.Consent != "" && !slices.Contains(o.Edited, f.Subject) && !slices.ContainsFunc(o.Shown, shown) {
			f.Kind, f.Next = Refusal, "the plan did not show this, and its repair needs your approval: plan again"
			refusals = append(refusals, f)
		}
	}
	return refusals
}

// execute lets every step of the stage finish, so that one host's failure neither hides nor cuts another's work.
func (o Options) execute(ctx context.Context, stage []Step) error {
	limit := o.Parallel
	if slices.ContainsFunc(stage, func(step Step) bool { return step.Joint }) {
		limit = 0
	}
	return Each(limit, stage, func(_ int, step Step) error { return o.perform(ctx, step) })
}

func (o Options) perform(ctx context.Context, step Step) error {
	if ctx.Err() != nil {
		return &StepError{Step: step, Err: fmt.Errorf("not started: %w", context.Cause(ctx))}
	}
	if step.Disruptive {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), disruptionLimit)
		defer cancel()
	}
	o.report(step, "started")
	began := time.Now()
	if err := step.Do(ctx); err != nil {
		o.report(step, "failed")
		return &StepError{Step: step, Err: err}
	}
	o.report(step, fmt.Sprintf("done in %.1fs", time.Since(began).Seconds()))
	return nil
}

func (o Options) report(step Step, event string) {
	if o.Progress != nil {
		o.Progress(step.Subject + ": " + step.Name + ": " + event)
	}
}
