package staticpod

import (
	"path"
	"regexp"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	// quotedFile starts where Kubernetes' decoder quotes the whole of a file that it cannot identify.
	quotedFile = regexp.MustCompile(`( is missing) in .*`)
	// word is a run of text between spaces, quotes and the punctuation of YAML, JSON and CSV.
	word = regexp.MustCompile("[^\\s\"'`,{}\\[\\]()\\\\]+")
	// notSecret matches a file's type and the names of its fields.
	notSecret = regexp.MustCompile(`"?(?:apiVersion|kind)"?:\s*"?[\w./-]+|[\w-]+:(?:\s|$)|"[\w-]+":`)
	prose     = regexp.MustCompile(`^[a-z]+[:.;]?$`)
)

// explainExit turns the last logged error of a component into a cause that can stand in a plan or an error.
func explainExit(logged string, snapshot host.Snapshot) string {
	const longest = 300
	text := cluster.TrimLogHeader(logged)
	if before, lines, multiline := strings.Cut(text, "=<"); multiline {
		lines, _, _ = strings.Cut(lines, "  > ")
		text = before + "=" + strings.Join(strings.Fields(lines), " ")
	}
	text = hideFileText(quotedFile.ReplaceAllString(text, "$1"), snapshot)
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

// hideFileText hides each word that comes from a value in one of the user's files, any of which may be a secret.
// Programs quote parts of values too, so a few characters in a row are enough.
// Paths, and plain words outside quotes, are the program's own.
func hideFileText(text string, snapshot host.Snapshot) string {
	var values strings.Builder
	for name, file := range snapshot.Files {
		if strings.HasPrefix(name, cluster.FilesDir) && !strings.HasPrefix(path.Base(name), OwnFilePrefix) {
			values.WriteString(notSecret.ReplaceAllString(file.Reveal(), " ") + "\n")
		}
	}
	var shown strings.Builder
	end := 0
	for _, at := range word.FindAllStringIndex(text, -1) {
		shown.WriteString(text[end:at[0]])
		candidate := text[at[0]:at[1]]
		end = at[1]
		unquoted := at[0] == 0 || text[at[0]-1] == ' '
		if strings.HasPrefix(candidate, cluster.KubernetesDir+"/") || unquoted && prose.MatchString(candidate) ||
			!sharesText(candidate, values.String()) {
			shown.WriteString(candidate)
		} else {
			shown.WriteString("(hidden)")
		}
	}
	return shown.String() + text[end:]
}

// sharesText reports whether the values hold six characters in a row of the word, or all of a word of four or five.
func sharesText(word, values string) bool {
	const shortest, run = 4, 6
	if len(word) < shortest {
		return false
	}
	size := min(run, len(word))
	for i := range len(word) - size + 1 {
		if strings.Contains(values, word[i:i+size]) {
			return true
		}
	}
	return false
}
