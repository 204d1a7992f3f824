package artifact

import (
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A cache entry is a folder of programs, with a manifest that lists them.
const manifestName = "manifest.json"

func writeManifest(entry string, programs []Program) error {
	data, err := json.Marshal(programs)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(entry, manifestName), data, 0o600)
}

// verifier reads cache entries. It hashes a program once, and again only when the file has changed.
type verifier struct {
	hashed sync.Map // Program to the file's modification time
}

// load returns an entry's programs, or false if it is missing or damaged.
func (v *verifier) load(entry string) ([]Program, bool) {
	var programs []Program
	data, err := os.ReadFile(filepath.Join(entry, manifestName))
	if err != nil || json.Unmarshal(data, &programs) != nil || len(programs) == 0 {
		return nil, false
	}
	for i, program := range programs {
		programs[i].Path = filepath.Join(entry, program.Name)
		if !programName.MatchString(program.Name) || !v.intact(programs[i]) {
			return nil, false
		}
	}
	return programs, true
}

func (v *verifier) intact(p Program) bool {
	f, err := os.Open(p.Path)
	if err != nil {
		return false
	}
	defer func() { _ = f.Close() }()

	info, err := f.Stat()
	if err != nil || info.Size() != p.Size {
		return false
	}
	last, _ := v.hashed.Load(p)
	if modified, ok := last.(time.Time); ok && modified.Equal(info.ModTime()) {
		return true
	}
	if sum, _, err := digest(f); err != nil || sum != p.SHA256 {
		return false
	}
	v.hashed.Store(p, info.ModTime())
	return true
}
