package chart

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

// Objects renders a chart that needs no cluster, for a caller that writes the objects itself.
func (c *Chart) Objects(values Values) ([]*unstructured.Unstructured, error) {
	rendering, err := c.Render(RenderOptions{Values: values})
	return rendering.Objects, err
}

// ValuesOf turns a struct or a map into values, by way of JSON.
func ValuesOf[Shape any](settings Shape) Values {
	var values Values
	encoded, _ := json.Marshal(settings) // Settings are plain data.
	_ = json.Unmarshal(encoded, &values)
	return values
}

// Digest sums up secrets for a pod's annotation, so that the pod is replaced when they change.
func Digest(secrets ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", secrets)))
}

// WithFile returns a copy that also has one more file.
func (c *Chart) WithFile(name string, content []byte) (*Chart, error) {
	return New(append(slices.Clone(c.files), &loader.BufferedFile{Name: name, Data: content}))
}
