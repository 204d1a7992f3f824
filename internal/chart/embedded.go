package chart

import (
	"io/fs"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
)

// Embedded makes one chart of the files in the trees, less the prefix of those that have it.
func Embedded(prefix string, trees ...fs.FS) (*Chart, error) {
	return (&Chart{}).With(prefix, trees...)
}

// With returns a copy that also has the files in the trees, as Embedded takes them.
func (c *Chart) With(prefix string, trees ...fs.FS) (*Chart, error) {
	files := slices.Clone(c.files)
	for _, tree := range trees {
		err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(tree, name)
			files = append(files, &loader.BufferedFile{Name: strings.TrimPrefix(name, prefix), Data: content})
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return New(files)
}
