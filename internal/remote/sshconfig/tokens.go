package sshconfig

import (
	"cmp"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

var (
	token       = regexp.MustCompile(`%.?`)
	variable    = regexp.MustCompile(`\$\{\w+\}`)
	commandWord = regexp.MustCompile(`^[\w.:@%+][\w.:@%+-]*$`)
)

func (c *hostConfig) hostName() string {
	if name := c.first["hostname"].value(); name != "" {
		return strings.ReplaceAll(name, "%h", c.Alias)
	}
	return c.Alias
}

func (c *hostConfig) user() string { return cmp.Or(c.User, c.first["user"].value(), localUser()) }

func (c *hostConfig) port() string {
	d := c.first["port"]
	port, err := strconv.Atoi(cmp.Or(d.value(), "22"))
	if err != nil {
		c.refuse(d, "must be a number")
	}
	return strconv.Itoa(cmp.Or(c.Port, port))
}

// expand fills in ssh's tokens, such as %h. Check is given each value that comes from the Terraform configuration.
func (c *hostConfig) expand(d directive, text string, check func(value string)) string {
	return token.ReplaceAllStringFunc(text, func(name string) string {
		localHost, _ := os.Hostname()
		shortHost, _, _ := strings.Cut(localHost, ".")
		local := map[string]string{
			"%%": "%",
			"%d": textfile.Path("~"),
			"%i": strconv.Itoa(os.Getuid()),
			"%l": localHost,
			"%L": shortHost,
			"%u": localUser(),
		}
		if value, known := local[name]; known {
			return value
		}
		value, known := map[string]string{
			"%h": c.hostName(), "%n": c.Alias, "%p": c.port(), "%r": c.user(),
			"%k": cmp.Or(c.first["hostkeyalias"].value(), c.Alias),
		}[name]
		if !known {
			c.refuse(d, "has the token %s, which Slipway does not fill in", name)
		}
		check(value)
		return value
	})
}

// expandCommand refuses a name that a shell would not take as plain text: it may stand inside any kind of quotes.
func (c *hostConfig) expandCommand(d directive, command string) string {
	return c.expand(d, command, func(value string) {
		if !commandWord.MatchString(value) {
			c.refuse(d, "cannot be given %q, which a shell would not take as text", value)
		}
	})
}

// expandPath also fills in ~ and ${VARIABLE}.
func (c *hostConfig) expandPath(d directive, path string) string {
	path = variable.ReplaceAllStringFunc(path, func(reference string) string {
		value, set := os.LookupEnv(reference[2 : len(reference)-1])
		if !set {
			c.refuse(d, "has %s, which is not set", reference)
		}
		return strings.ReplaceAll(value, "%", "%%")
	})
	return textfile.Path(c.expand(d, path, func(string) {}))
}

func (c *hostConfig) expandPaths(d directive, paths []string) []string {
	var expanded []string
	for _, path := range paths {
		if !strings.EqualFold(path, "none") {
			expanded = append(expanded, c.expandPath(d, path))
		}
	}
	return expanded
}
