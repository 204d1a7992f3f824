package app

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestALadderStopsAtTheRemedyThatHelps(t *testing.T) { synctest.Test(t, stopsAtTheRemedyThatHelps) }

func stopsAtTheRemedyThatHelps(t *testing.T) {
	for cure, want := range map[string][]string{"": nil, "a": {"a"}, "b": {"a", "b"}, "none": {"a", "b", "c"}} {
		var tried []string
		ladder := Ladder{
			Check: func(context.Context) error {
				if cure == "" || slices.Contains(tried, cure) {
					return nil
				}
				return errors.New("broken")
			},
			Remedies: func(error) (remedies []Remedy) {
				for _, name := range []string{"a", "b", "c"} {
					remedies = append(remedies, Remedy{Name: name, Do: func(context.Context) error {
						tried = append(tried, name)
						return nil
					}})
				}
				return remedies
			},
			Explain: func(context.Context) string { return ", and why" },
			Limit:   time.Minute,
		}
		for _, intent := range []access.Intent{access.Create, access.Repair} {
			tried = nil
			step := ladder.Step(access.Subject{}, intent, "wait", errors.New("broken"))
			assert.Equal(t, step.Name, "wait")
			if err := step.Do(t.Context()); cure == "none" {
				assert.ErrorContains(t, err, "broken, and why")
			} else {
				assert.NilError(t, err)
			}
			assert.DeepEqual(t, tried, want)
		}
	}
}

func TestOnlyDriftOrAStepUnsettles(t *testing.T) {
	var subject access.Subject
	assert.Check(t, Settled(converge.Report(subject.Warning("", "is old", ""))))
	assert.Check(t, !Settled(converge.Report(), converge.Report(subject.Drift("", "is missing"))))
	assert.Check(t, !Settled(converge.Plan{Stages: [][]converge.Step{{{}}}}))
}

var errBroken = errors.New("broken")

// path is a system whose one fault a ladder repairs.
type path struct {
	works func() bool
	tried []string
	// awaitPods is the ladder's.
	awaitPods func(context.Context) error
}

func (p *path) check(context.Context) error {
	if p.works() {
		return nil
	}
	return errBroken
}

// Observe is unlucky: it finds the fault until a remedy has been tried.
func (p *path) Observe(ctx context.Context) (broken bool, err error) {
	return p.tried == nil || p.check(ctx) != nil, nil
}

func (p *path) Compare(broken bool) (plan converge.Plan) {
	if broken {
		plan.Then(p.step())
	}
	return plan
}

func (*path) Prove(context.Context, bool, []string) error { return nil }

func (p *path) step() converge.Step {
	remedy := func(name string) Remedy {
		return Remedy{Name: name, Do: func(context.Context) error {
			p.tried = append(p.tried, name)
			return nil
		}}
	}
	return Ladder{
		Check:     p.check,
		Remedies:  func(error) []Remedy { return []Remedy{remedy("a"), remedy("b")} },
		AwaitPods: p.awaitPods,
		Explain:   func(context.Context) string { return "" },
		Limit:     75 * time.Second,
	}.Step(access.Subject{}, access.Repair, "wait", errBroken)
}

func TestAPathThatFlapsGetsEveryRemedy(t *testing.T) {
	for _, up := range []time.Duration{time.Second, 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			flapping := &path{works: func() bool { return time.Since(start)%(up+time.Second) < up }}
			_, _, err := converge.Run(t.Context(), flapping, converge.Options{})
			assert.ErrorIs(t, err, errBroken)
			assert.DeepEqual(t, flapping.tried, []string{"a", "b"})
		})
	}
}

// afterAStep is a path whose ladder follows another step.
type afterAStep struct {
	*path
	done bool
}

func (a *afterAStep) Compare(bool) (plan converge.Plan) {
	if !a.done {
		a.done = true
		plan.Then(converge.Step{Do: func(context.Context) error { return nil }})
		plan.Then(a.step())
	}
	return plan
}

func TestARepairWaitsInFullOnlyAfterAnotherStep(t *testing.T) {
	slowPath := func() *path {
		start := time.Now()
		return &path{works: func() bool { return time.Since(start) > 70*time.Second }}
	}
	synctest.Test(t, func(t *testing.T) {
		slow := slowPath()
		_, _, err := converge.Run(t.Context(), &afterAStep{path: slow}, converge.Options{})
		assert.NilError(t, err)
		assert.Assert(t, slow.tried == nil)

		slow = slowPath()
		assert.NilError(t, slow.step().Do(t.Context()))
		assert.DeepEqual(t, slow.tried, []string{"a"})
	})
}

func TestAPodThatDoesNotStartKeepsNoRepairFromItsRemedy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := &path{}
		stuck.works = func() bool { return stuck.tried != nil }
		stuck.awaitPods = func(ctx context.Context) error { return converge.Await(ctx, time.Hour, stuck.check) }
		_, _, err := converge.Run(t.Context(), &afterAStep{path: stuck}, converge.Options{})
		assert.NilError(t, err)
		assert.DeepEqual(t, stuck.tried, []string{"a"})
	})
}

func TestALaddersStepSaysWhatItsRemediesMayDisrupt(t *testing.T) {
	ladder := Ladder{Remedies: func(error) []Remedy { return []Remedy{Restart(nil, "app", "web")} }}
	for _, intent := range []access.Intent{access.Refresh, access.Edit} {
		step := ladder.Step(access.Subject{}, intent, "mend", errors.New("broken"))
		assert.DeepEqual(t, converge.ImpactLines(step.Impact), []string{
			"interrupt Deployment app/web; its pods stop before the new ones are ready; only if nothing milder helps",
			"roll Deployment app/web; only if nothing milder helps",
		})
	}
}
