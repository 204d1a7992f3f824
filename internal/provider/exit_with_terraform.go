package provider

import (
	"os"
	"runtime"
	"time"
)

// exitWithTerraform ends the provider when the process that started it is gone, as after a CI job's timeout.
// Nobody could store what it went on to do, and it would hold the hosts' locks against the next apply,
// which resumes the work.
func exitWithTerraform() {
	parent := os.Getppid()
	if runtime.GOOS == "windows" {
		// Windows keeps a dead parent's ID, but lets any process wait for another.
		process, err := os.FindProcess(parent)
		if err == nil {
			_, err = process.Wait()
		}
		if err != nil {
			return
		}
	} else {
		for os.Getppid() == parent {
			time.Sleep(200 * time.Millisecond)
		}
	}
	os.Exit(1)
}
