package artifact

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// Image is an archive in a source folder, as images/ARCH/NAME.tar with the name percent-encoded.
type Image struct {
	Name string
	Arch Arch
	Path string
}

// ImageName spells an image as containerd does.
func ImageName(text string) (string, error) {
	tag, err := name.NewTag(text, name.WithDefaultTag(""))
	if err != nil || tag.TagStr() == "" {
		return "", fmt.Errorf("%q is not an image with a tag, such as registry.example.com/app:1.0", text)
	}
	return strings.Replace(tag.Name(), name.DefaultRegistry+"/", "docker.io/", 1), nil
}

func imagePath(dir string, arch Arch, image string) string {
	return filepath.Join(dir, "images", string(arch), url.QueryEscape(image)+".tar")
}

// Images lists those in the source, and reports whether that is a folder.
func (s *Store) Images() (images []Image, isFolder bool, err error) {
	src, err := newSource(s.options.Source, nil)
	dir, isFolder := src.(folder)
	if !isFolder {
		return nil, false, err
	}
	for _, arch := range []Arch{AMD64, ARM64} {
		archives := dir.locate("images/" + string(arch))
		entries, err := os.ReadDir(archives)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, true, err
		}
		for _, entry := range entries {
			escaped, isArchive := strings.CutSuffix(entry.Name(), ".tar")
			if image, err := url.QueryUnescape(escaped); isArchive && err == nil && !strings.HasPrefix(image, ".") {
				images = append(images, Image{image, arch, filepath.Join(archives, entry.Name())})
			}
		}
	}
	return images, true, nil
}
