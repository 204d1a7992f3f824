package rotation

import (
	"testing"

	"gotest.tools/v3/assert"
)

func TestPhasesFollowEachOtherInOneOrder(t *testing.T) {
	none, trust, switched, dropped := State{}, State{"a", Trust}, State{"a", Switch}, State{"a", Drop}
	for _, c := range []struct {
		from, to State
		move     Move
		refusal  string
	}{
		{from: none, to: trust, move: AddKeys},
		{from: trust, to: switched, move: UseNewKeys},
		{from: switched, to: dropped, move: DropOldKeys},
		{from: switched, to: trust, move: UseOldKeys},
		{from: trust, to: none, move: DropNewKeys},
		{from: dropped, to: none, move: Stay},
		{from: switched, to: switched, move: Stay},
		{from: dropped, to: State{"b", Trust}, move: AddKeys},
		{from: none, to: switched, refusal: "has not begun"},
		{from: none, to: dropped, refusal: "has not begun"},
		{from: trust, to: dropped, refusal: "switch must follow"},
		{from: switched, to: none, refusal: "go back to trust"},
		{from: trust, to: State{"b", Trust}, refusal: "finish it"},
		{from: dropped, to: switched, refusal: "is finished"},
	} {
		move, err := Next(c.from, c.to)
		assert.Equal(t, move, c.move, "from %v to %v", c.from, c.to)
		if c.refusal == "" {
			assert.NilError(t, err)
		} else {
			assert.ErrorContains(t, err, c.refusal)
		}
	}
}
