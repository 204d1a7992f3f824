package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnlyWhatChangedIsRebuilt(t *testing.T) {
	root := t.TempDir()
	s := Store{Root: root, Progress: io.Discard, Stale: filepath.Join(root, "downloads")}
	var built []string
	part := func(name, version string, needs ...*Part) *Part {
		return &Part{
			Name:   name,
			Inputs: []string{version},
			Needs:  needs,
			Build: func(_ context.Context, dir string) error {
				built = append(built, name)
				return os.WriteFile(filepath.Join(dir, "version"), []byte(version), 0o644)
			},
		}
	}

	for _, step := range []struct {
		name, base     string
		wantBuilt      []string
		keepsDownloads bool
	}{
		{"the first run builds all, needs first", "1", []string{"base", "image", "other"}, false},
		{"the second builds nothing", "1", nil, true},
		{"a new input rebuilds the part and its dependents", "2", []string{"base", "image"}, false},
		{"going back reuses the old builds", "1", nil, false},
	} {
		built = nil
		if err := os.MkdirAll(s.Stale, 0o755); err != nil {
			t.Fatal(err)
		}
		if err := s.Ensure(t.Context(), part("image", "1", part("base", step.base)), part("other", "1")); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(step.wantBuilt, built); diff != "" {
			t.Errorf("%s: built (-want +got):\n%s", step.name, diff)
		}
		if got, _ := os.ReadFile(filepath.Join(root, "parts/base/version")); string(got) != step.base {
			t.Errorf("%s: the current base is %q, want %q", step.name, got, step.base)
		}
		if _, err := os.Stat(s.Stale); (err == nil) != step.keepsDownloads {
			t.Errorf("%s: downloads: %v, want kept = %t", step.name, err, step.keepsDownloads)
		}
	}
}

func TestAFailedBuildLeavesNothingForTheNext(t *testing.T) {
	s := Store{Root: t.TempDir(), Progress: io.Discard}
	p := &Part{Name: "p", Build: func(_ context.Context, dir string) error {
		return errors.Join(os.WriteFile(filepath.Join(dir, "half"), nil, 0o644), errors.New("interrupted"))
	}}
	if err := s.Ensure(t.Context(), p); err == nil {
		t.Fatal("the failure was not reported")
	}

	p.Build = func(_ context.Context, dir string) error {
		return os.WriteFile(filepath.Join(dir, "whole"), nil, 0o644)
	}
	if err := s.Ensure(t.Context(), p); err != nil {
		t.Fatal(err)
	}
	if files, _ := os.ReadDir(filepath.Join(s.Root, "parts/p")); len(files) != 1 || files[0].Name() != "whole" {
		t.Errorf("the part holds %v, want only whole", files)
	}
}
