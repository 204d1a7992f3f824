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

type manifestItem struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

func writeManifest(entry string, programs []Program) error {
	items := make([]manifestItem, len(programs))
	for i, p := range programs {
		items[i] = manifestItem{p.Name, p.SHA256, p.Size}
	}
	data, err := json.Marshal(items)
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
	var items []manifestItem
	data, err := os.ReadFile(filepath.Join(entry, manifestName))
	if err != nil || json.Unmarshal(data, &items) != nil || len(items) == 0 {
		return nil, false
	}
	programs := make([]Program, len(items))
	for i, item := range items {
		programs[i] = Program{
			Name:   item.Name,
			Path:   filepath.Join(entry, item.Name),
			SHA256: item.SHA256,
			Size:   item.Size,
		}
		if !programName.MatchString(item.Name) || !v.intact(programs[i]) {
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
