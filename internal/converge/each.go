package converge

import (
	"errors"

	"golang.org/x/sync/errgroup"
)

// Each works on at most limit items at once, or with zero on all.
// It lets every one finish, and joins their errors in order.
func Each[T any](limit int, items []T, do func(i int, item T) error) error {
	var group errgroup.Group
	if limit > 0 {
		group.SetLimit(limit)
	}
	failures := make([]error, len(items))
	for i, item := range items {
		group.Go(func() error {
			failures[i] = do(i, item)
			return nil
		})
	}
	_ = group.Wait() // The group only bounds them; failures has every error.
	return errors.Join(failures...)
}

// ForEach is Each for work that cannot fail.
func ForEach[T any](limit int, items []T, do func(i int, item T)) {
	_ = Each(limit, items, func(i int, item T) error { // None returns an error.
		do(i, item)
		return nil
	})
}
