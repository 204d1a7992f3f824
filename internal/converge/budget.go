package converge

// Budget limits how many members of a group may be disrupted at once.
type Budget struct {
	// MaxUnavailable is the most members that may be out of service.
	MaxUnavailable int
	// Members holds the health of the members that count. Each one that is not Healthy uses up a place.
	Members []Health
}

// KeepOneHealthy is the budget that never disrupts the last healthy member.
func KeepOneHealthy(members []Health) Budget {
	return Budget{MaxUnavailable: len(members) - 1, Members: members}
}

// Room is how many healthy members may be disrupted.
func (b Budget) Room() int {
	room := b.MaxUnavailable
	for _, health := range b.Members {
		if health != Healthy {
			room--
		}
	}
	return max(0, room)
}

// Allows reports whether a member may be disrupted, besides a number of others that are planned already.
// An unhealthy member has nothing to lose, so it always may. One of unknown health never may.
func (b Budget) Allows(member Health, planned int) bool {
	return member == Unhealthy || member == Healthy && planned < b.Room()
}

// Limit keeps as many steps as there is room for. Each step is taken to disrupt one healthy member.
func (b Budget) Limit(steps []Step) []Step { return steps[:min(len(steps), b.Room())] }

// FirstStage returns the first of the stages that has a step. The others wait for a new observation.
func FirstStage(stages ...[]Step) []Step {
	for _, stage := range stages {
		if len(stage) > 0 {
			return stage
		}
	}
	return nil
}
