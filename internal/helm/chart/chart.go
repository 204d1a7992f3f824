// Package chart finds, loads and renders Helm charts.
package chart

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
)

// Chart is a chart's files. Helm alters a chart as it renders it, so each use opens its own copy.
type Chart struct {
	// Name is the one in Chart.yaml.
	Name  string
	files []*loader.BufferedFile
}

// New checks that the files make a chart, with all of its dependencies.
func New(files []*loader.BufferedFile) (*Chart, error) {
	byName := func(a, b *loader.BufferedFile) int { return strings.Compare(a.Name, b.Name) }
	c := &Chart{files: slices.SortedFunc(slices.Values(files), byName)}
	opened, err := c.Open()
	if err != nil {
		return nil, err
	}
	if opened.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library chart, which cannot be installed", opened.Name())
	}
	if err := action.CheckDependencies(opened, opened.Metadata.Dependencies); err != nil {
		return nil, fmt.Errorf("%w; run helm dependency build", err)
	}
	c.Name = opened.Name()
	return c, nil
}

// FromPath reads a folder or an archive.
func FromPath(path string) (*Chart, error) {
	loaded, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	var files []*loader.BufferedFile
	for _, file := range loaded.Raw {
		files = append(files, &loader.BufferedFile{Name: file.Name, Data: file.Data})
	}
	return New(files)
}

// FromArchive reads what helm package makes.
func FromArchive(archive []byte) (*Chart, error) {
	files, err := loader.LoadArchiveFiles(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	return New(files)
}

// Open returns a fresh copy in Helm's own type. It is only for the packages under helm/.
func (c *Chart) Open() (*helmchart.Chart, error) {
	// Helm renames the files of subcharts.
	files := make([]*loader.BufferedFile, len(c.files))
	for i, file := range c.files {
		files[i] = new(*file)
	}
	return loader.LoadFiles(files)
}

// Digest is a checksum of the files. It ignores the line ends that git gives a checkout on Windows.
func (c *Chart) Digest() string {
	hash := sha256.New()
	for _, file := range c.files {
		content := bytes.ReplaceAll(file.Data, []byte("\r\n"), []byte("\n"))
		_, _ = fmt.Fprintf(hash, "%q %x\n", file.Name, sha256.Sum256(content))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
