package cluster

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"
)

// Banner starts the files that Slipway writes on nodes.
const Banner = "# Written by Slipway. Edits show in terraform plan, and apply undoes them.\n"

// ToYAML encodes a value made of strings, numbers and parsed JSON, which cannot fail.
func ToYAML[T any](value T) string {
	text, err := yaml.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// Digest is a short checksum, as labels and the add-ons' copies store it.
func Digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Flags turns names and values into a program's flags, sorted by name.
func Flags(values map[string]string) []string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		flags = append(flags, "--"+name+"="+values[name])
	}
	return flags
}

var logHeader = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ [\w.]+:\d+\] `)

// TrimLogHeader removes klog's header from a line. It holds a time, which no finding may.
func TrimLogHeader(line string) string { return logHeader.ReplaceAllString(line, "") }
