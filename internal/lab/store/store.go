// Package store builds the lab's parts, each only once for the same inputs.
package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// A Part is a folder of files that the lab needs.
type Part struct {
	Name  string
	Title string // what the user is told while it builds
	// Inputs is everything that decides the result, apart from Needs.
	Inputs []string
	Needs  []*Part
	// Build fills the empty folder dir.
	Build func(ctx context.Context, dir string) error
}

func (p *Part) key() string {
	h := sha256.New()
	fmt.Fprintf(h, "%q", p.Inputs)
	for _, need := range p.Needs {
		fmt.Fprint(h, need.key())
	}
	return fmt.Sprintf("%s-%x", p.Name, h.Sum(nil)[:6])
}

// A Store keeps each build in builds/NAME-KEY, and a link parts/NAME to the
// current one. Builds never change, so a new one does not disturb running hosts.
type Store struct {
	Root     string
	Progress io.Writer
	// Stale is a folder of things derived from parts. It is removed before any part changes.
	Stale string
}

// Ensure builds those of the parts, and of the parts they need, that are missing or out of date.
func (s Store) Ensure(ctx context.Context, parts ...*Part) error {
	for _, p := range parts {
		if err := s.Ensure(ctx, p.Needs...); err != nil {
			return err
		}
		if err := s.build(ctx, p); err != nil {
			return fmt.Errorf("build %s: %w", p.Title, err)
		}
		if err := s.publish(p); err != nil {
			return err
		}
	}
	return nil
}

func (s Store) build(ctx context.Context, p *Part) error {
	dir := filepath.Join(s.Root, "builds", p.key())
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	fmt.Fprintf(s.Progress, "lab: building %s\n", p.Title)
	start := time.Now()

	// The rename at the end keeps an interrupted build from passing as finished.
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return err
	}
	if err := p.Build(ctx, partial); err != nil {
		return err
	}
	if took := time.Since(start); took > 10*time.Second {
		fmt.Fprintf(s.Progress, "lab:   took %s\n", took.Round(time.Second))
	}
	return os.Rename(partial, dir)
}

func (s Store) publish(p *Part) error {
	link := filepath.Join(s.Root, "parts", p.Name)
	target := filepath.Join("..", "builds", p.key())
	if current, _ := os.Readlink(link); current == target {
		return nil
	}
	if err := os.RemoveAll(s.Stale); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	return os.Symlink(target, link)
}
