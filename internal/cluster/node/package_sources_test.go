//go:build linux

package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestASlowPackageSourceIsNotOneThatLacksThePackage(t *testing.T) {
	for status, lacking := range map[string]bool{"0": false, "124": false, "100": true} {
		t.Run("apt-get ends with "+status, func(t *testing.T) {
			programs := t.TempDir()
			standIn := []byte("#!/bin/sh\nexit " + status)
			assert.NilError(t, os.WriteFile(filepath.Join(programs, "apt-get"), standIn, 0o700))

			script := host.Render(templates, "packages.sh", []string{"no-such-program"})
			command := exec.CommandContext(t.Context(), "sh", "-c", script)
			command.Env = []string{"PATH=" + programs + ":" + os.Getenv("PATH")}
			assert.Equal(t, command.Run() != nil, lacking)
		})
	}
}
