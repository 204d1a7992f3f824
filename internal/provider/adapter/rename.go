package adapter

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"
)

// renames finds a resource that one plan both destroys and creates, which is what a rename without a moved block does.
// Terraform plans the two halves in any order, so whichever comes second reports it.
type renames struct {
	mutex sync.Mutex
	// names holds the name of the resource that is destroyed, or created, in each place.
	names map[plannedPlace]string
}

// plannedPlace is a host's route, or a resource's name within its parent.
type plannedPlace struct {
	kind, place string
	destroyed   bool
}

// note records a planned create or destroy, and refuses one whose opposite has the same place.
// Places gives the words for each in the error.
func (r *renames) note(kind, name string, places map[string]string, destroyed bool, diags *diag.Diagnostics) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.names == nil {
		r.names = map[plannedPlace]string{}
	}
	for place := range places {
		r.names[plannedPlace{kind, place, destroyed}] = name
	}
	for _, place := range slices.Sorted(maps.Keys(places)) {
		oldName, goes := r.names[plannedPlace{kind, place, true}]
		newName, comes := r.names[plannedPlace{kind, place, false}]
		if goes && comes {
			diags.AddError("A resource is renamed without a moved block",
				renameAdvice(kind, oldName, newName, places[place]))
			return
		}
	}
}

// renameAdvice shows the moved block to add. It has placeholders, since Terraform does not tell a provider the labels.
func renameAdvice(kind, oldName, newName, where string) string {
	advice := fmt.Sprintf("This plan would destroy %[1]s %[2]q, and make it again %[3]s. "+
		"To keep it running, add this block, with its former and its new label:\n\n"+
		"  moved {\n    from = %[1]s.FORMER\n    to   = %[1]s.NEW\n  }\n\n", kind, oldName, where)
	if newName != oldName {
		advice += fmt.Sprintf("Its name must stay %q. ", oldName)
	}
	return advice + "To wipe the hosts and start afresh, use two applies: " +
		"destroy it in the first, and declare it in the second."
}

// checkRename records a planned create or destroy, and refuses it if the same plan has its opposite.
func (r *managedResource[M]) checkRename(m M, values Attributes, destroyed bool, diags *diag.Diagnostics) {
	if r.Session == nil || r.inCluster() || diags.HasError() {
		return
	}
	places := map[string]string{}
	for _, spec := range m.Hosts().Specs() {
		if spec.Address != "" {
			places[spec.Route()] = "on the same hosts, such as " + spec.Name
		}
	}
	// Hosts that are not known yet may be the same ones, so then the name decides, within the resource's parent.
	if destroyed || !values.Known(r.HostsAttribute) {
		var parentID string
		if id := AttributesOf(values[r.ParentAttribute])["id"]; id.Type() != nil && id.IsKnown() {
			_ = id.As(&parentID) // It is a string.
		}
		places[m.Title()+" on "+parentID] = "under the same name"
	}
	r.Session.renames.note(r.Kind, m.Title(), places, destroyed, diags)
}
