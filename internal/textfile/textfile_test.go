package textfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

func TestDecodeGivesUTF8(t *testing.T) {
	for name, content := range map[string]string{
		"UTF-8":             "é\n",
		"UTF-8 with a mark": "\xef\xbb\xbfé\n",
		"UTF-16LE":          "\xff\xfe\xe9\x00\n\x00",
		"UTF-16BE":          "\xfe\xff\x00\xe9\x00\n",
	} {
		if text, err := Decode([]byte(content)); err != nil || string(text) != "é\n" {
			t.Errorf("%s gave %q, %v", name, text, err)
		}
	}
}

func TestReadRefusesUTF16WithoutAMark(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mixed")
	assert.NilError(t, os.WriteFile(path, []byte("a\nb\x00\n\x00"), 0o600))
	_, err := Read(path)
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "save it as UTF-8") {
		t.Errorf("got %v, want the file's name and the remedy", err)
	}
}
