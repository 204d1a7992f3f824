package sshkey

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

// EncodingError is a known_hosts file some of whose lines could not be read,
// and so some of whose keys would be ignored.
type EncodingError struct{ error }

func readKnownHosts(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(content)
	// Every key starts with these letters. ssh appends them in UTF-8, even to a file in UTF-16.
	if err == nil && bytes.IndexByte(content, 0) >= 0 && bytes.Contains(content, []byte(" AAAA")) {
		err = errors.New("it mixes UTF-16 and UTF-8")
	}
	if err != nil {
		return nil, EncodingError{fmt.Errorf("%s: %w", path, err)}
	}
	return text, nil
}

// Cache spares hundreds of logins the parsing of the same files. It goes by their text, so that an edit counts at once.
// It remembers only the last text of each list of files, since each first contact makes a longer one.
type Cache struct {
	mu     sync.Mutex
	parsed map[string]parsedFiles
}

// NewCache returns an empty one.
func NewCache() *Cache { return &Cache{parsed: map[string]parsedFiles{}} }

type parsedFiles struct {
	text string
	db   *knownhosts.HostKeyDB
}

// load reads the files as one. A file that does not exist is empty.
func (c *Cache) load(paths ...string) (*knownhosts.HostKeyDB, error) {
	var all strings.Builder
	for _, path := range paths {
		text, err := readKnownHosts(path)
		if err != nil {
			return nil, err
		}
		all.WriteString(string(text) + "\n")
	}
	files, text := strings.Join(paths, "\n"), all.String()
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, ok := c.parsed[files]; ok && last.text == text {
		return last.db, nil
	}
	db, err := parseKnownHosts(text)
	if err == nil {
		c.parsed[files] = parsedFiles{text, db}
	}
	return db, err
}

// parseKnownHosts passes over damaged lines, as ssh does. The library gives up at the first, and reads only files.
func parseKnownHosts(text string) (*knownhosts.HostKeyDB, error) {
	var valid strings.Builder
	// Files that were joined have a byte order mark in the middle.
	for line := range strings.Lines(strings.ReplaceAll(text, "\ufeff", "")) {
		if entry := knownHostsEntry(line); entry != "" {
			valid.WriteString(entry + "\n")
		}
	}
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(valid.String())
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return knownhosts.NewDB(file.Name())
}

// knownHostsEntry returns a line without its comment, and with its names in lower case. A damaged line gives "".
func knownHostsEntry(line string) string {
	fields, names := strings.Fields(line), 0
	if strings.HasPrefix(strings.TrimSpace(line), "@") {
		names = 1
	}
	if len(fields) < names+3 {
		return ""
	}
	if hashed := strings.HasPrefix(fields[names], "|"); !hashed {
		fields[names] = strings.ToLower(fields[names])
	}
	entry := strings.Join(fields[:names+3], " ")
	if _, _, _, _, _, err := ssh.ParseKnownHosts([]byte(entry)); err != nil {
		return ""
	}
	return entry
}

// appendLine adds a line to a known_hosts file.
// A file in another encoding is first saved as UTF-8, which ssh reads too.
func appendLine(path, line string) error {
	old, err := readKnownHosts(path)
	if err != nil {
		return err
	}
	if len(old) > 0 && old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	mode := os.O_APPEND
	if content, _ := os.ReadFile(path); !bytes.Equal(content, old) {
		mode, line = os.O_TRUNC, string(old)+line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}
