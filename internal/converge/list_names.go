package converge

import (
	"fmt"
	"strings"
)

// ListNames joins the first ten names for a finding, and counts the rest.
func ListNames(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s, and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
