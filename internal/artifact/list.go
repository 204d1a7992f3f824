package artifact

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"
)

// List is all that an offline site needs. As text it has a line for each:
// "file URL [CHECKSUM_URL]" or "image ARCH NAME".
type List struct {
	Files  []Download
	Images []Image
}

// Download has no checksum file where upstream publishes none.
type Download struct{ URL, Checksums string }

func (l List) String() string {
	var lines []string
	for _, file := range l.Files {
		lines = append(lines, strings.TrimSpace("file "+file.URL+" "+file.Checksums)+"\n")
	}
	for _, image := range l.Images {
		lines = append(lines, fmt.Sprintln("image", image.Arch, image.Name))
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "")
}

// ParseList reads what String has written.
func ParseList(text string) (List, error) {
	var list List
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		var err error
		switch words := strings.Fields(line); {
		case len(words) == 0:
		case words[0] == "file" && (len(words) == 2 || len(words) == 3):
			for _, address := range words[1:] {
				if _, invalid := SourcePath(address); invalid != nil {
					err = invalid
				}
			}
			list.Files = append(list.Files, Download{words[1], append(words, "")[2]})
		case words[0] == "image" && len(words) == 3 && (words[1] == string(AMD64) || words[1] == string(ARM64)):
			image := Image{Arch: Arch(words[1])}
			image.Name, err = ImageName(words[2])
			list.Images = append(list.Images, image)
		default:
			err = errors.New(`it is neither "file URL" nor "image ARCH NAME"; ` +
				"give it the list of slipway_artifacts, from terraform output -raw")
		}
		if err != nil {
			return list, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return list, nil
}

// SourcePath is where a source has an HTTPS URL's file. It never leads out of the source.
func SourcePath(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || CheckURL(address) != nil || parsed.Scheme != "https" {
		return "", errors.New("this is not an https:// URL without a login or a query")
	}
	place := parsed.Host + parsed.Path
	if !fs.ValidPath(place) || parsed.Path == "" || strings.Contains(place, `\`) {
		return "", fmt.Errorf("%s does not name a file", address)
	}
	return place, nil
}
