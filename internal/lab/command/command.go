// Package command runs programs, and fails with an error that shows what they said.
package command

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Run runs a program and drops its output.
func Run(ctx context.Context, name string, args ...string) error {
	_, err := Output(exec.CommandContext(ctx, name, args...))
	return err
}

// Output runs cmd and returns its standard output.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, Tail(stderr.String()))
	}
	return out, nil
}

// Tail returns the last lines of a program's output, where the cause of a failure usually is.
func Tail(output string) string {
	const keep = 20
	lines := strings.Split(strings.TrimSpace(output), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
