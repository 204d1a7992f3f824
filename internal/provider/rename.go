package provider

import (
	"fmt"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// renames finds a resource that one plan both destroys and creates, which is what a rename without a moved block does.
// Terraform plans the two halves in any order, so whichever comes second reports it.
type renames struct {
	mutex sync.Mutex
	// names holds the name of the resource that does that to a host.
	names map[plannedHost]string
}

type plannedHost struct {
	kind, route string
	destroyed   bool
}

// note records a planned create or destroy, and refuses one whose opposite has the same host.
func (r *renames) note(kind, name string, hosts []host.Spec, destroyed bool, diags *diag.Diagnostics) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.names == nil {
		r.names = map[plannedHost]string{}
	}
	for _, spec := range hosts {
		r.names[plannedHost{kind, spec.Route(), destroyed}] = name
	}
	for _, spec := range hosts {
		oldName, goes := r.names[plannedHost{kind, spec.Route(), true}]
		newName, comes := r.names[plannedHost{kind, spec.Route(), false}]
		if goes && comes {
			diags.AddError("A resource is renamed without a moved block", renameAdvice(kind, oldName, newName, spec))
			return
		}
	}
}

// renameAdvice cannot give the two addresses, because Terraform does not tell a provider those.
func renameAdvice(kind, oldName, newName string, shared host.Spec) string {
	advice := fmt.Sprintf("This plan would destroy %[1]s %[2]q, and make it again on the same hosts, such as %[3]s. "+
		"To keep it running, add this block, with its former and its new label:\n\n"+
		"  moved {\n    from = %[1]s.FORMER\n    to   = %[1]s.NEW\n  }\n\n", kind, oldName, shared.Name)
	if newName != oldName {
		advice += fmt.Sprintf("Its name must stay %q. ", oldName)
	}
	return advice + "To wipe the hosts and start afresh, use two applies: destroy it in the first, and declare it in the second."
}
