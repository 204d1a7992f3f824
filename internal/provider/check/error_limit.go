package check

import (
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// mostErrors bounds the errors of one check. Terraform takes minutes to print thousands, and nobody reads them.
const mostErrors = 10

// HasEnoughErrors reports whether a check of many items should stop, and says so the first time.
func HasEnoughErrors(diags *diag.Diagnostics) bool {
	if diags.ErrorsCount() < mostErrors {
		return false
	}
	diags.AddWarning("There may be more errors", fmt.Sprintf("The check has stopped after %d.", mostErrors))
	return true
}
