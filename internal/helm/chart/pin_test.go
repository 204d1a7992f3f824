package chart

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
)

func TestOnlyCallsArePinned(t *testing.T) {
	const pinned = `(toDate "2006-01-02T15:04:05Z07:00" "2001-02-03T00:00:00Z")`
	for text, want := range map[string]string{
		`now {{ .now }} {{ "now" }} {{/* now */}}`:       `now {{ .now }} {{ "now" }} {{/* now */}}`,
		`{{ now.Unix }}{{ date "06" now }}`:              `{{ ` + pinned + `.Unix }}{{ date "06" ` + pinned + ` }}`,
		`{{ define "a" }}{{ randInt 0 2 }}{{ end }}`:     `{{ define "a" }}{{ fail 0 2 }}{{ end }}`,
		`{{if .}}{{else}}{{range keys .}}{{end}}{{end}}`: `{{if .}}{{else}}{{range fail .}}{{end}}{{end}}`,
		`{{ template "a" }}{{ sortAlpha (keys .) }}`:     `{{ template "a" }}{{ sortAlpha (keys .) }}`,
	} {
		got, err := pinTemplate(text, time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC))
		assert.NilError(t, err)
		assert.Equal(t, got, want)
	}
}

func TestAValueThatReadsTheClockCannotBeSimulated(t *testing.T) {
	embedded, err := (&Chart{}).WithFile("Chart.yaml", []byte("name: web\nversion: 1.0.0"))
	assert.NilError(t, err)
	for value, fails := range map[string]bool{"{{now}}": true, "{{ date 1 now }}": true, "{{ .now }} now": false} {
		_, err := embedded.Render(RenderOptions{Values: Values{"a": value}, Simulation: &Simulation{}})
		assert.Equal(t, err != nil, fails, value)
	}
}
