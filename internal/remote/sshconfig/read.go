package sshconfig

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/kevinburke/ssh_config"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

const maxIncludeDepth = 16 // as in ssh

var (
	configLine = regexp.MustCompile(`^(\w+)\s*=?\s*(.*)`)
	configWord = regexp.MustCompile(`"[^"]*"|\S+`)

	// formerKeywords maps names that ssh still takes to today's.
	formerKeywords = map[string]string{
		"challengeresponseauthentication": "kbdinteractiveauthentication",
		"pubkeyacceptedkeytypes":          "pubkeyacceptedalgorithms",
	}
)

func systemDir() string {
	if runtime.GOOS == "windows" {
		return filepath.Join(os.Getenv("ProgramData"), "ssh")
	}
	return "/etc/ssh"
}

// directive is one line of an ssh_config file.
type directive struct {
	keyword string // as it was written
	args    []string
	text    string // all that follows the keyword
	origin  string // the file and the line
}

// value is the first argument, or "" for a directive that is not there.
func (d directive) value() string {
	if len(d.args) == 0 {
		return ""
	}
	return d.args[0]
}

func (d directive) is(values ...string) bool {
	return slices.Contains(values, strings.ToLower(d.value()))
}

// isSet reports whether the directive is there, and is not "none".
func (d directive) isSet() bool { return !d.is("", "none") }

func (d directive) isOff() bool { return d.is("no", "false") }

func (d directive) String() string { return d.origin + ": " + d.keyword }

// hostConfig is what ~/.ssh/config and the machine's ssh_config say about one host.
//
// The lines are walked here because ssh_config's parser rejects a whole file over one
// "Match exec", and resolves Include without regard to $HOME.
type hostConfig struct {
	Query
	reader *Reader
	// first is by lower-case keyword: the first value wins. The keywords that may repeat are in all too.
	first map[string]directive
	all   map[string][]string
	// final is set during the second reading, which "Match final" asks for.
	final, wantsFinal bool
	// refusal is the first thing found that cannot be honoured.
	refusal error
}

func (c *hostConfig) readAll() {
	c.read("~/.ssh/config", "~/.ssh", 0)
	c.read(filepath.Join(SystemDir, "ssh_config"), SystemDir, 0)
}

func (c *hostConfig) refuse(line fmt.Stringer, format string, args ...any) {
	c.refusal = cmp.Or(c.refusal, fmt.Errorf("%s %s", line, fmt.Sprintf(format, args...)))
}

// read walks one file. Includes in it are relative to dir.
func (c *hostConfig) read(path, dir string, depth int) {
	text, err := textfile.Read(textfile.Path(path))
	if err != nil {
		// A home that is a file, or another user's, has no configuration for ssh either.
		if _, statErr := os.Stat(textfile.Path(path)); !errors.Is(err, fs.ErrNotExist) && statErr == nil {
			c.refusal = cmp.Or(c.refusal, err)
		}
		return
	}
	applies := true
	var undecided *directive // a Match that only ssh itself could judge
	for i, line := range strings.Split(string(textfile.TrimLines(text)), "\n") {
		d := parseDirective(line)
		d.origin = fmt.Sprintf("%s line %d", path, i+1)
		keyword := strings.ToLower(d.keyword)
		keyword = cmp.Or(formerKeywords[keyword], keyword)
		opens := keyword == "host" || keyword == "match"
		switch {
		case keyword == "" || !opens && !applies:
		case len(d.args) == 0 || strings.Count(strings.Join(d.args, ""), `"`) > 0 && opens:
			c.refuse(d, "has no value, or an open quote")
		case keyword == "host":
			applies, undecided = matchesPatterns(c.Alias, d.args), nil
		case keyword == "match":
			applies, undecided = c.matches(d)
		case undecided != nil:
			if keyword == "include" || slices.Contains(followedKeywords, keyword) {
				c.refuse(*undecided, "asks what Slipway cannot tell, and decides about %s", d.keyword)
			}
		case keyword == "include":
			c.include(d, dir, depth)
		default:
			c.set(keyword, d)
		}
	}
}

func (c *hostConfig) set(keyword string, d directive) {
	if !slices.Contains(c.all[keyword], d.value()) {
		c.all[keyword] = append(c.all[keyword], d.value())
	}
	// Of these two, the one that comes first counts.
	rival := map[string]string{"proxyjump": "proxycommand", "proxycommand": "proxyjump"}[keyword]
	if c.first[keyword].args == nil && c.first[rival].args == nil {
		c.first[keyword] = d
	}
}

func (c *hostConfig) include(d directive, dir string, depth int) {
	if depth >= maxIncludeDepth {
		c.refuse(d, "is nested too deeply")
		return
	}
	for _, pattern := range d.args {
		pattern = textfile.Path(pattern)
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(textfile.Path(dir), pattern)
		}
		paths, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, path := range paths {
			if info, err := os.Stat(path); c.refusal == nil && err == nil && !info.IsDir() {
				c.read(shortenHome(path), dir, depth+1)
			}
		}
	}
}

// matches judges a Match line. If it cannot be judged, and nothing else in it fails, it is returned as undecided.
func (c *hostConfig) matches(d directive) (applies bool, undecided *directive) {
	names := map[string]string{
		"host":         c.hostName(),
		"originalhost": c.Alias,
		"user":         c.user(),
		"localuser":    localUser(),
		"tagged":       c.first["tag"].value(),
	}
	for words := d.args; len(words) > 0; words = words[1:] {
		criterion, negated := strings.CutPrefix(strings.ToLower(words[0]), "!")
		holds := true
		switch name, isName := names[criterion]; {
		case criterion == "all":
		case criterion == "final" || criterion == "canonical":
			c.wantsFinal = c.wantsFinal || criterion == "final"
			holds = c.final
		case len(words) == 1:
			c.refuse(d, "lacks a value for %s", criterion)
			return false, nil
		case isName:
			words = words[1:]
			holds = matchesPatterns(name, strings.Split(words[0], ","))
		case criterion == "exec":
			words = words[1:]
			command := c.expandCommand(d, words[0])
			holds = c.refusal == nil && c.reader.succeeds(command)
		default:
			words, undecided = words[1:], &d
			continue
		}
		if holds == negated {
			return false, nil
		}
	}
	return true, undecided
}

func matchesPatterns(name string, patterns []string) bool {
	var host ssh_config.Host
	for _, text := range patterns {
		if pattern, err := ssh_config.NewPattern(text); err == nil {
			host.Patterns = append(host.Patterns, pattern)
		}
	}
	return host.Matches(name)
}

func parseDirective(line string) directive {
	parts := configLine.FindStringSubmatch(line)
	if parts == nil {
		return directive{}
	}
	d := directive{keyword: parts[1], text: parts[2]}
	for _, word := range configWord.FindAllString(parts[2], -1) {
		if strings.HasPrefix(word, "#") {
			break
		}
		if len(word) > 1 && word[0] == '"' && word[len(word)-1] == '"' {
			word = word[1 : len(word)-1]
		}
		d.args = append(d.args, word)
	}
	return d
}

// shortenHome writes a path in the home folder with ~, for messages that read the same on every machine.
func shortenHome(path string) string {
	if rest, inside := strings.CutPrefix(path, textfile.Path("~")+string(filepath.Separator)); inside {
		return "~/" + filepath.ToSlash(rest)
	}
	return path
}
