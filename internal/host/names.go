package host

// Names returns the hosts' names.
func Names(specs []Spec) []string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = spec.Name
	}
	return names
}

// Staying returns those of the wanted hosts that are among the stored ones.
func Staying(stored, wanted []Spec) []Spec { return Without(wanted, Without(wanted, stored)) }
