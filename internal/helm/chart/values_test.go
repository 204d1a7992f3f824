package chart

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart/loader"
)

func TestValuesMergeAsHelmsDo(t *testing.T) {
	got, err := ParseValues("a: {b: 1, c: [1, 2]}\nd: x\n", "", "\ufeffa:\r\n  c: [3]\r\n---\r\nd: null")
	if diff := cmp.Diff(Values{"a": Values{"b": 1.0, "c": []any{3.0}}, "d": nil}, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestBadValuesAreRefusedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"a: b\npassword: hunter2: x": "near line 2", "hunter2.yaml": "must be a YAML map",
		"- hunter2":   "must be a YAML map",
		"a: *hunter2": "not valid YAML", "a: 1\n--- hunter2": "not valid YAML",
	} {
		if _, err := ParseValues(text); err == nil || !strings.Contains(err.Error(), want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestRedactHidesEachFormOfASecret(t *testing.T) {
	secret := Values{
		"db":   Values{"password": `hun"ter2`, "pin": 12345678.0},
		"keys": []any{"first line\nsecond line"},
		"on":   "y",
	}
	got := Redact(`hun"ter2, "hun\"ter2", aHVuInRlcjI=, 12345678, second line, yes`, secret)
	if want := `(secret), "(secret)", (secret), (secret), (secret), yes`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestRedactHidesWhatTemplatesMakeOfASecret(t *testing.T) {
	secret := Values{"password": `Hunter2&Zq9@it'sX`}
	for _, pipeline := range []string{
		"urlquery", "urlquery | urlquery", "toJson", "toJson | quote", "toRawJson", "toYaml", "squote", "html", "js",
		"upper",
		`replace "'" "''"`, "regexQuoteMeta", "b64enc", "b32enc", `printf "%x"`,
		`printf "a:%s@db" | b64enc`, `printf "ab:%s@db" | b64enc`, `printf "abc:%s@db" | b64enc`,
	} {
		c := must(New([]*loader.BufferedFile{
			{Name: "Chart.yaml", Data: []byte("name: c\nversion: 1.0.0")},
			{Name: "templates/a.yaml", Data: []byte("# {{ .Values.password | " + pipeline + " }}")},
		}))
		made := must(c.Render(RenderOptions{Values: secret})).Text
		// Quotes may be left, and in base64 the groups that the secret shares with its neighbours.
		if got := Redact(made, secret); !regexp.MustCompile(`^# \S{0,8}\(secret\)\S{0,8}$`).MatchString(got) ||
			strings.Contains(got, "Zq9") {
			t.Errorf("%s: %q became %q", pipeline, made, got)
		}
	}
}

func TestWhatIsBeyondThePublicValuesIsRedacted(t *testing.T) {
	public := Values{"db": Values{"host": "db.example.com"}}
	secret := Subtract(Merge(public, Values{"db": Values{"password": "hunter2"}}), public)
	if got := Redact("db.example.com rejects hunter2", secret); got != "db.example.com rejects (secret)" {
		t.Errorf("got %q", got)
	}
}
