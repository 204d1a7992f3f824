package check

import (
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
