package host

import (
	"io/fs"
	"regexp"
	"strings"
	"text/template"

	"al.essio.dev/pkg/shellescape"
)

// Templates are a package's embedded host files and scripts.
type Templates struct{ set *template.Template }

// NewTemplates parses templates/*.tmpl.
// In them, "shell" quotes a word for sh and "unit" one for a systemd command line.
func NewTemplates(files fs.FS) Templates {
	functions := template.FuncMap{"shell": shellescape.Quote, "unit": quoteForUnit}
	return Templates{template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.tmpl"))}
}

// Render panics when a template does not fit its data, which only a bug can cause and golden tests catch.
func Render[Data any](templates Templates, name string, data Data) string {
	var text strings.Builder
	if err := templates.set.ExecuteTemplate(&text, name+".tmpl", data); err != nil {
		panic(err)
	}
	return text.String()
}

var unitEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "$", "$$", "\n", `\n`)

func quoteForUnit(word string) string { return `"` + unitEscapes.Replace(word) + `"` }

var (
	plainValue = regexp.MustCompile(`^[\w/:.,=@%+-]+$`)
	envEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
)

// Assignment is a line that systemd and a shell read alike. The value has no line break.
func Assignment(name, value string) string {
	if !plainValue.MatchString(value) {
		value = `"` + envEscapes.Replace(value) + `"`
	}
	return name + "=" + value + "\n"
}
