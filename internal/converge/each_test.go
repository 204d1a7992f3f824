package converge

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"gotest.tools/v3/assert"
)

func TestEachKeepsToItsLimitAndFinishesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var begun atomic.Int32
		release, done := make(chan struct{}), make(chan error)
		go func() {
			done <- Each(2, []string{"a", "b", "c"}, func(_ int, name string) error {
				begun.Add(1)
				<-release
				return errors.New(name)
			})
		}()
		synctest.Wait()
		if begun.Load() != 2 {
			t.Errorf("%d run at once, want 2", begun.Load())
		}
		close(release)
		assert.ErrorContains(t, <-done, "a\nb\nc")
	})
}
