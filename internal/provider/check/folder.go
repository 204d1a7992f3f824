package check

import (
	"fmt"
	posixpath "path"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
)

// DataFolder refuses a temporary folder for a new resource.
// An existing one cannot move its data, and must still be able to back it up and to be destroyed, so it gets a warning.
func DataFolder(at path.Path, folder string, exists bool, diags *diag.Diagnostics) {
	err := NotTemporary(folder)
	if err != nil && exists {
		diags.AddAttributeWarning(at, "The data may be lost",
			err.Error()+". Back it up, and move to a new resource with another folder.")
	} else if err != nil {
		diags.AddAttributeError(at, "This folder does not keep data", err.Error())
	}
}

// Folder accepts a clean absolute path, outside the system's and Kubernetes' own folders.
var Folder String = func(text string) error {
	if err := checkPathSigns(text); err != nil {
		return err
	}
	if posixpath.Clean(text) != text {
		return fmt.Errorf("write %q as %q", text, posixpath.Clean(text))
	}
	reserved := []string{"/dev", "/proc", "/run", "/sys", "/etc/kubernetes", "/var/lib/kubelet", "/var/lib/slipway"}
	for _, taken := range reserved {
		if Within(text, taken) || Within(taken, text) {
			return fmt.Errorf("%s overlaps %s, which does not keep data", text, taken)
		}
	}
	return nil
}

// NotTemporary refuses a folder that the system empties.
var NotTemporary String = func(folder string) error {
	for _, temporary := range []string{"/tmp", "/var/tmp", "/var/run", "/var/lock"} {
		if Within(folder, temporary) {
			return fmt.Errorf("%s is in %s, which the system empties at a boot or as files age", folder, temporary)
		}
	}
	return nil
}

// Within reports whether a folder is the parent, or is in it.
func Within(folder, parent string) bool { return strings.HasPrefix(folder+"/", parent+"/") }
