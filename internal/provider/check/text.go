package check

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

const largestFile = 512 << 10

// Text refuses what is too large, or is not UTF-8. It quotes nothing, since the text may be secret.
func Text(text string) error {
	switch {
	case len(text) > largestFile:
		return fmt.Errorf("it is larger than the limit of %d KiB", largestFile>>10)
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		return errors.New("it is not text in UTF-8")
	}
	return nil
}

// ReadText reads a file of the user's, which must pass Text.
func ReadText(name string) (string, error) {
	file, err := os.Open(textfile.Path(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, largestFile+1))
	if err == nil {
		err = Text(string(content))
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return string(content), nil
}
