package layout

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Locked runs do while no other process holds the lock of that name.
func Locked(name string, do func() error) error {
	if err := os.MkdirAll(Run, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(Run, name+".lock"))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", name, err)
	}
	defer lock.Close()
	return do()
}
