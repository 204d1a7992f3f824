package health

import (
	"regexp"
	"strings"
)

const noAnswer = "no answer in time"

// variable matches what differs between two reports of one fault, or says only how the report travelled.
var variable = regexp.MustCompile(strings.Join([]string{
	`rpc error: code = \w+ desc = `,
	// A webhook's URL may hold a token.
	`(Get|Head|Post) "[^"]*": `,
	`(dial|read|write) (tcp|udp)[46]? \S+: ((connect|read|write): )?`,
	// IDs of containers and of objects.
	` ?"?[0-9a-f]{32,}"?`,
	` ?"?[0-9a-f]{8}([-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"?`,
	` ?"?\b(veth|cali|lxc)[0-9a-f]{6,}"?`,
	` ?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d[\d.]*(Z|[+-]\d\d:\d\d)?`,
	`\b\d+\.\d+(µs|ms|s)\b`,
}, "|"))

var timedOut = regexp.MustCompile(`i/o timeout|deadline exceeded|Client\.Timeout|handshake timeout|timed out|` +
	`(request|context) canceled|` + noAnswer)

// stable keeps the part of an error's text that is the same each time that the fault is met.
func stable(message string) string {
	const longest = 300
	text := []rune(strings.Join(strings.Fields(variable.ReplaceAllString(message, "")), " "))
	if len(text) > longest {
		return "..." + string(text[len(text)-longest:]) // The cause of a wrapped error is at its end.
	}
	return string(text)
}

// callCause is stable for a call over the network, in which any of several timers may be the first to run out.
func callCause(message string) string {
	if timedOut.MatchString(message) {
		return noAnswer
	}
	return stable(message)
}
