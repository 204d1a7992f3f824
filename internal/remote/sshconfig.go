package remote

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kevinburke/ssh_config"
)

const maxIncludeDepth = 16 // as in ssh

var (
	configLine = regexp.MustCompile(`^(\w+)\s*=?\s*(.*)`)
	configWord = regexp.MustCompile(`"[^"]*"|\S+`)
)

// hostConfig is what ~/.ssh/config says about one host.
//
// The lines are walked here because ssh_config's parser rejects a whole file over one
// "Match exec", and resolves Include without regard to $HOME.
type hostConfig struct {
	alias         string
	values        map[string]string // by lower-case keyword; the first value wins
	identityFiles []string
}

func readHostConfig(alias string) *hostConfig {
	c := &hostConfig{alias: alias, values: map[string]string{}}
	c.read(expandHome("~/.ssh/config"), 0)
	return c
}

func (c *hostConfig) read(path string, depth int) {
	text, err := os.ReadFile(path)
	if err != nil || depth > maxIncludeDepth {
		return
	}
	applies := true
	for line := range strings.Lines(string(tidy(text))) {
		keyword, args := splitConfigLine(line)
		switch {
		case len(args) == 0:
		case keyword == "host":
			applies = matchesPatterns(c.alias, args)
		case keyword == "match":
			applies = c.matches(args)
		case !applies:
		case keyword == "include":
			c.include(args, depth)
		case keyword == "identityfile":
			c.identityFiles = append(c.identityFiles, args[0])
		case c.values[keyword] == "":
			c.values[keyword] = args[0]
		}
	}
}

func (c *hostConfig) include(patterns []string, depth int) {
	for _, pattern := range patterns {
		if pattern = expandHome(pattern); !filepath.IsAbs(pattern) {
			pattern = expandHome("~/.ssh/" + pattern)
		}
		paths, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
		for _, path := range paths {
			c.read(path, depth+1)
		}
	}
}

// matches judges a Match line. One that asks about more than the host's name never applies.
func (c *hostConfig) matches(criteria []string) bool {
	if len(criteria) == 1 {
		return strings.EqualFold(criteria[0], "all")
	}
	names := map[string]string{"host": c.hostName(), "originalhost": c.alias}
	for ; len(criteria) >= 2; criteria = criteria[2:] {
		name, ok := names[strings.ToLower(criteria[0])]
		if !ok || !matchesPatterns(name, strings.Split(criteria[1], ",")) {
			return false
		}
	}
	return len(criteria) == 0
}

func (c *hostConfig) hostName() string {
	if name := c.values["hostname"]; name != "" {
		return strings.ReplaceAll(name, "%h", c.alias)
	}
	return c.alias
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

func splitConfigLine(line string) (keyword string, args []string) {
	parts := configLine.FindStringSubmatch(line)
	if parts == nil {
		return "", nil
	}
	for _, word := range configWord.FindAllString(parts[2], -1) {
		if strings.HasPrefix(word, "#") {
			break
		}
		args = append(args, strings.Trim(word, `"`))
	}
	return strings.ToLower(parts[1]), args
}
