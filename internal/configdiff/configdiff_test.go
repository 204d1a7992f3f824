package configdiff

import (
	"maps"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func everything(string) bool { return true }

func TestParsers(t *testing.T) {
	for name, c := range map[string]struct{ got, want List }{
		"an env file may have comments, exports and CRLF": {Lines("# A=0\r\nA=1\r\n\r\nexport B=x=y\n"),
			List{"A": "1", "B": "x=y"}},
		"a repeated key keeps every value": {Lines("[Unit]\nAfter=a\nAfter=b\n"), List{"After": "a b"}},
		"a unit's flags are settings": {Lines("ExecStart=/bin/x \\\n  \"--v=2\" \\\n  " +
			"\"--w=3\"\n"), List{"ExecStart": "/bin/x", "--v": "2", "--w": "3"}},
		"spaces may stand around or for the sign": {Lines("  root = 1\nmode tcp\n"), List{"root": "1", "mode": "tcp"}},
		"YAML is filed by path, with whole numbers": {YAML("a: {b: 10000000, c: [x, true], d: " +
			"null}"), List{"a.b": "10000000", "a.c[0]": "x", "a.c[1]": "true"}},
		"items go by name, and flags by themselves": {YAML("pods: [{name: api, args: " +
			"[--v=2]}]"), List{"pods[api].name": "api", "--v": "2"}},
	} {
		t.Run(name, func(t *testing.T) {
			if !maps.Equal(c.got, c.want) {
				t.Errorf("got %q, want %q", c.got, c.want)
			}
		})
	}
}

func TestExplain(t *testing.T) {
	for name, c := range map[string]struct {
		have, want List
		text       string
	}{
		"equal lists need no words":  {List{"a": "1"}, List{"a": "1"}, ""},
		"a change gives both values": {List{"a": "1"}, List{"a": "2"}, "a is 1, want 2"},
		"a missing setting is named": {nil, List{"a": "2"}, "a is unset, want 2"},
		"empty is not unset":         {List{"a": ""}, nil, "a is set, want it unset"},
		"broken YAML is called so":   {YAML("a: [hunter2"), List{"a": "1"}, "it is not valid YAML"},
		"a long value is not quoted": {List{"a": strings.Repeat("x", 500)}, List{"a": "1"}, "a has another value " +
			"than the one wanted"},
		"nor is one of several lines": {List{"a": "x\ny"}, List{"a": "1"}, "a has another value than the one wanted"},
		"only the first few are named": {nil, List{"e": "5", "d": "4", "c": "3", "b": "2", "a": "1"}, "a is unset, " +
			"want 1; b is unset, want 2; c is unset, want 3; and 2 more"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Check(t, is.Equal(Explain(c.have, c.want, everything), c.text))
		})
	}
}

func TestRule11DriftShowsNoSecret(t *testing.T) {
	const secret = "aHVudGVyMmh1bnRlcjJodW50ZXIyMQ"
	for name, c := range map[string]struct {
		have, want string
		shown      func(string) bool
	}{
		"not the one on the host":            {"TOKEN=" + secret, "TOKEN=x", Named("LEVEL")},
		"not the one that is wanted":         {"", "TOKEN=" + secret, Named("LEVEL")},
		"none without a filter":              {"TOKEN=x", "TOKEN=" + secret, nil},
		"none that someone else has added":   {"TOKEN=" + secret, "", everything},
		"not one pasted on a line by itself": {secret, "LEVEL=1", everything},
		"even if its padding looks like a =": {secret + "==", "LEVEL=1", everything},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Explain(Lines(c.have), Lines(c.want), c.shown); got == "" || strings.Contains(got, secret) {
				t.Errorf("got %q, want a difference without the secret", got)
			}
		})
	}
}
