// Package textfile finds and reads the text files that users supply, in the encodings in which Windows saves them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text without its byte order mark, and in UTF-8 if the mark says UTF-16.
// It refuses a NUL byte: a parser would pass over such lines, and with them over what the user has set.
func Decode(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it holds NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8")
	}
	return text, nil
}

// Read reads a file and decodes it. Its errors name the file.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// TrimLines undoes what Windows editors and indented heredocs do to a text.
func TrimLines(text []byte) []byte {
	var trimmed []byte
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		trimmed = append(append(trimmed, bytes.TrimSpace(line)...), '\n')
	}
	return trimmed
}

// ExpandHome resolves a leading ~ in a path on the machine that runs Terraform.
// With an error, the path comes back as it was.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(filepath.ToSlash(path), "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return path, err
	}
	return filepath.Join(home, path[1:]), nil
}

// Path is ExpandHome for a path that is about to be opened.
// Without a home folder the opening fails, with the path as the user wrote it.
func Path(path string) string {
	expanded, _ := ExpandHome(path)
	return expanded
}
