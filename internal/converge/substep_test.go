package converge

import (
	"context"
	"errors"
	"testing"

	"gotest.tools/v3/assert"
)

func TestASubstepHasItsOwnLinesInTheProgressLog(t *testing.T) {
	var lines []string
	options := Options{Progress: func(line string) { lines = append(lines, line) }}
	cause := errors.New("no such pod")
	err := options.perform(t.Context(), Step{Subject: "edge", Name: "wait", Do: func(ctx context.Context) error {
		return Substep(ctx, "restart", func(context.Context) error { return cause })
	}})
	assert.ErrorIs(t, err, cause)
	assert.DeepEqual(t, lines,
		[]string{"edge: wait: started", "edge: restart: started", "edge: restart: failed", "edge: wait: failed"})
}
