package inventory

import (
	"encoding/json"
	"testing"

	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

func TestAStateThatIsOlderThanItsHostsIsRefused(t *testing.T) {
	declare := func(protected, members, logLevel string) Declaration {
		return Declaration{
			"deletion_protection": json.RawMessage(protected),
			"members":             json.RawMessage(members),
			"log_level":           json.RawMessage(logLevel),
		}
	}
	old, protected, grown, retuned := declare("false", "2", "1"), declare("true", "2",
		"1"), declare("false", "3", "1"), declare("false", "2", "2")
	type marked struct {
		declared Declaration
		serial   int64
	}
	for name, c := range map[string]struct {
		serial   int64
		h1, h2   marked
		wanted   Declaration // nil for a destroy
		outdated bool
	}{
		"a destroy from before the protection":       {5, marked{protected, 6}, marked{protected, 6}, nil, true},
		"a destroy from before a member was added":   {5, marked{grown, 6}, marked{grown, 6}, nil, true},
		"also where only one host has learnt of it":  {5, marked{old, 5}, marked{grown, 6}, nil, true},
		"also where neither has a serial":            {0, marked{protected, 0}, marked{protected, 0}, nil, true},
		"an apply that would undo a later setting":   {5, marked{retuned, 6}, marked{retuned, 6}, old, true},
		"but not the apply that was killed late":     {5, marked{retuned, 6}, marked{retuned, 6}, retuned, false},
		"nor a state that is newer than its markers": {6, marked{protected, 5}, marked{protected, 5}, nil, false},
		"nor one with a host that was down":          {0, marked{protected, 0}, marked{old, 0}, nil, false},
		"nor a failed apply's note without a serial": {0, marked{retuned, 0}, marked{retuned, 0}, nil, false},
		"nor a change that was made and undone":      {5, marked{old, 7}, marked{old, 7}, nil, false},
	} {
		t.Run(name, func(t *testing.T) {
			hosts := host.NewSpecs(
				map[string]host.Entry{"h1": {"address": "192.0.2.1"}, "h2": {"address": "192.0.2.2"}},
			)
			inventory := Inventory{
				Role:              host.RoleEtcd,
				ID:                "id",
				Stored:            hosts,
				StoredSerial:      c.serial,
				HostsAttribute:    "members",
				IgnoredInAdoption: []string{"deletion_protection"},
				StoredDeclared:    func(string) Declaration { return old },
				Declared:          func(string) Declaration { return c.wanted },
			}
			if c.wanted != nil {
				inventory.Hosts = hosts
			}
			snapshots := host.Snapshots{}
			for i, m := range []marked{c.h1, c.h2} {
				file := Marker{
					ID:       "id",
					Host:     hosts[i].Name,
					Verified: true,
					Declared: m.declared,
					Serial:   m.serial,
				}.File(host.RoleEtcd)
				snapshots[hosts[i].Route()] = host.Snapshot{
					Files: map[string]host.ObservedFile{file.Path: host.NewObservedFile(file.Content)},
				}
			}
			state := inventory.Resolve(snapshots)
			assert.Equal(t, state.Outdated, c.outdated)
			assert.Equal(t, len(state.Findings) > 0, c.outdated)
		})
	}
}
