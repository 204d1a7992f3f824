package remote

import (
	"os"
	"path/filepath"
	"strings"
)

// ExpandHome resolves a leading ~ in a path on the machine that runs Terraform.
// With an error, the path comes back as it was.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return filepath.Join(home, path[1:]), nil
}

func expandHome(path string) string {
	expanded, _ := ExpandHome(path) // Opening it fails, with the path as the user wrote it.
	return expanded
}

// shortenHome writes a path in the home folder with ~, for messages that read the same on every machine.
func shortenHome(path string) string {
	if rest, inside := strings.CutPrefix(path, expandHome("~")+string(filepath.Separator)); inside {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}
