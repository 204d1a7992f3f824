package app

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

func TestALadderStopsAtTheRemedyThatHelps(t *testing.T) {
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
					remedies = append(remedies, Remedy{name, func(context.Context) error {
						tried = append(tried, name)
						return nil
					}})
				}
				return remedies
			},
			Explain: func(context.Context) string { return ", and why" },
			Limit:   time.Millisecond,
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
