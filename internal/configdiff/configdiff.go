// Package configdiff reads configuration files as flat lists, in order to say how two of them differ.
package configdiff

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// List holds values by the name of their setting.
type List map[string]string

func (l List) add(key, value string) {
	if earlier, repeated := l[key]; repeated {
		value = earlier + " " + value
	}
	l[key] = value
}

// namePattern tells a setting's name from stray text, which might be a secret and so must not be quoted.
var namePattern = regexp.MustCompile(`^(?:export\s+)?([\w./-]{1,80})\s*(?:=|\s)\s*(.*)$`)

// notSetting matches what only looks like one: the end of some base64, and a shell's list of exports.
var notSetting = regexp.MustCompile(`^[A-Za-z0-9+/]{16,}={1,2}$|^export [^=]*$`)

// Lines reads "key=value" and "key value" lines: env files, units, TOML and HAProxy's configuration.
func Lines(content string) List {
	list := List{}
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(line), `\`))
		if strings.HasPrefix(line, `"--`) {
			line = strings.Trim(line, `"`)
		}
		if match := namePattern.FindStringSubmatch(line); match != nil && !notSetting.MatchString(line) {
			list.add(match[1], match[2])
		}
	}
	return list
}

// YAML reads YAML or JSON by dotted path. A "--flag=value" in a list is filed under the flag alone.
func YAML(content string) List {
	var document any
	if err := yaml.Unmarshal([]byte(content), &document); err != nil {
		return List{unreadable: ""}
	}
	list := List{}
	list.flatten("", document)
	return list
}

const unreadable = "\x00"

func (l List) flatten(path string, node any) {
	switch node := node.(type) {
	case nil:
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			l.flatten(strings.TrimPrefix(path+"."+key, "."), node[key])
		}
	case []any:
		for i, item := range node {
			if text, ok := item.(string); ok && strings.HasPrefix(text, "--") {
				flag, value, _ := strings.Cut(text, "=")
				l.add(flag, value)
			} else {
				l.flatten(path+"["+label(i, item)+"]", item)
			}
		}
	case float64:
		l.add(path, strconv.FormatFloat(node, 'f', -1, 64))
	default:
		l.add(path, fmt.Sprint(node))
	}
}

// label prefers an item's name to its position, so that an insertion does not make every later item differ.
func label(position int, item any) string {
	if object, ok := item.(map[string]any); ok {
		if name, ok := object["name"].(string); ok {
			return name
		}
	}
	return strconv.Itoa(position)
}

const (
	mostNamed    = 3
	longestValue = 120
)

// Explain names the first few settings that differ, or is empty. Values appear only where shown allows.
func Explain(have, want List, shown func(key string) bool) string {
	if _, broken := have[unreadable]; broken {
		return "it is not valid YAML"
	}
	all := List{}
	maps.Copy(all, have)
	maps.Copy(all, want)
	var clauses []string
	for _, key := range slices.Sorted(maps.Keys(all)) {
		is, present := have[key]
		should, wanted := want[key]
		public := shown != nil && shown(key) && len(is+should) <= 2*longestValue && !strings.Contains(is+should, "\n")
		switch {
		case present && wanted && is == should:
		case !wanted:
			clauses = append(clauses, key+" is set, want it unset")
		case !present && public:
			clauses = append(clauses, key+" is unset, want "+should)
		case !present:
			clauses = append(clauses, key+" is unset, want it set")
		case public:
			clauses = append(clauses, fmt.Sprintf("%s is %s, want %s", key, is, should))
		default:
			clauses = append(clauses, key+" has another value than the one wanted")
		}
	}
	if more := len(clauses) - mostNamed; more > 0 {
		clauses = append(clauses[:mostNamed], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(clauses, "; ")
}

// Named returns a filter for Explain that allows the given settings.
func Named(keys ...string) func(string) bool {
	return func(key string) bool { return slices.Contains(keys, key) }
}
