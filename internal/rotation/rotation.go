// Package rotation holds the order of the phases in which an etcd cluster or a control plane replaces its keys.
package rotation

import (
	"fmt"
	"strings"
)

// Phase says which of the old and the new keys sign, and which are trusted.
type Phase string

// The phases, in their order.
const (
	// Trust has the old keys sign, and both trusted.
	Trust Phase = "trust"
	// Switch has the new keys sign, and both trusted.
	Switch Phase = "switch"
	// Drop has only the new keys.
	Drop Phase = "drop"
)

// State is a rotation block, or how far a cluster has come with one. It is zero for none.
type State struct {
	ID    string `json:"id"`
	Phase Phase  `json:"phase"`
}

// HasTwoKeys reports whether old and new keys are both trusted.
func (s State) HasTwoKeys() bool { return s.Phase == Trust || s.Phase == Switch }

// Stage is what others must follow, as a ref holds it. It is empty while there is one set of keys.
func (s State) Stage() string {
	if !s.HasTwoKeys() {
		return ""
	}
	return s.ID + "/" + string(s.Phase)
}

// PhaseOfStage takes the result of Stage apart.
func PhaseOfStage(stage string) Phase { return Phase(stage[strings.LastIndex(stage, "/")+1:]) }

// OfNewKeys is the state of a cluster whose keys have just been made. A finished block has nothing left to do there.
func OfNewKeys(declared State) State {
	if declared.Phase == Drop {
		return declared
	}
	return State{}
}

// Move is one change of a cluster's keys.
type Move int

// The moves.
const (
	Stay Move = iota
	// AddKeys makes new keys, which are trusted and sign nothing.
	AddKeys
	// UseNewKeys and UseOldKeys exchange the keys that sign with the others.
	UseNewKeys
	UseOldKeys
	// DropOldKeys and DropNewKeys delete the keys that do not sign.
	DropOldKeys
	DropNewKeys
)

// Next returns the move from one state to the other, or says why there is none.
func Next(from, to State) (Move, error) {
	type phases struct{ from, to Phase }
	switch same := from.ID == to.ID; {
	case from == to, to.ID == "" && !from.HasTwoKeys():
		return Stay, nil
	case !from.HasTwoKeys() && same:
		return Stay, fmt.Errorf("the rotation %q is finished: declare the phase drop, or a new id", from.ID)
	case !from.HasTwoKeys() && to.Phase != Trust:
		return Stay, fmt.Errorf("the rotation %q has not begun: declare the phase trust, or no rotation", to.ID)
	case !from.HasTwoKeys():
		return AddKeys, nil
	case to.ID == "" && from.Phase == Trust:
		return DropNewKeys, nil
	case !same:
		const text = "the rotation %q is in the phase %s: finish it, or go back to trust and then take its block out"
		return Stay, fmt.Errorf(text, from.ID, from.Phase)
	}
	moves := map[phases]Move{{Trust, Switch}: UseNewKeys, {Switch, Trust}: UseOldKeys, {Switch, Drop}: DropOldKeys}
	move, allowed := moves[phases{from.Phase, to.Phase}]
	if !allowed {
		return Stay, fmt.Errorf("the rotation %q is in the phase trust, which switch must follow before drop", from.ID)
	}
	return move, nil
}

// Exchanges reports whether the other keys sign after the move.
func (m Move) Exchanges() bool { return m == UseNewKeys || m == UseOldKeys }

// Drops reports whether the move ends the trust in one set of keys.
func (m Move) Drops() bool { return m == DropOldKeys || m == DropNewKeys }

// String is the move as the name of a step.
func (m Move) String() string {
	return map[Move]string{
		AddKeys:     "make new keys",
		UseNewKeys:  "sign with the new keys",
		UseOldKeys:  "sign with the old keys again",
		DropOldKeys: "drop the old keys",
		DropNewKeys: "drop the new keys",
	}[m]
}
