package sshconfig

import (
	"strings"
	"testing"
)

func FuzzParseDirective(f *testing.F) {
	f.Add(`IdentityFile = "~/my key" # mine`)
	f.Fuzz(func(t *testing.T, line string) {
		args := parseDirective(line).args
		for _, arg := range args {
			if !strings.Contains(line, arg) {
				t.Errorf("%q is not in the line", arg)
			}
		}
		matchesPatterns("host", args)
	})
}
