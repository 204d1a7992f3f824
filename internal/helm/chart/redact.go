package chart

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	redacted = "(secret)"
	// shortestSecret keeps values such as "y" from blanking parts of ordinary words.
	shortestSecret = 4
	// longestPattern bounds the secrets that escapedPattern takes, and so the time to compile it.
	longestPattern = 1024
	// escapes matches punctuation as it is, and as URLs, JSON, Go, shells and HTML escape it, also repeatedly.
	escapes = `(?:%(?:25)*[0-9a-f]{2}|\\+(?:u[0-9a-f]{4}|x[0-9a-f]{2}|[nrt])|&(?:amp;)*#?\w+;|[^a-z0-9])+`
)

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

// Redact hides the secret values in a message from a template, the API or a pod, in each usual encoding.
func Redact(text string, secret Values) string {
	var plain []string
	mapLeaves(secret, func(leaf any) any {
		switch leaf := leaf.(type) {
		case float64:
			plain = append(plain, fmt.Sprint(leaf), strconv.FormatFloat(leaf, 'f', -1, 64))
		case string:
			plain = append(plain, leaf)
			plain = append(plain, strings.Split(leaf, "\n")...)
		}
		return leaf
	})
	plain = slices.DeleteFunc(slices.Compact(plain), func(value string) bool { return len(value) < shortestSecret })

	// All matches are found in the original text, so that hiding one cannot break up another that overlaps it.
	hidden := make([]bool, len(text))
	hide := func(from, to int) {
		for i := from; i < to; i++ {
			hidden[i] = true
		}
	}
	lower := strings.ToLower(text)
	for _, value := range plain {
		for _, form := range encodings(value) {
			for at := 0; strings.Contains(text[at:], form); at++ {
				at += strings.Index(text[at:], form)
				hide(at, at+len(form))
			}
		}
		if pattern := escapedPattern(value, lower); pattern != nil {
			for _, match := range pattern.FindAllStringIndex(text, -1) {
				hide(match[0], match[1])
			}
		}
	}
	var out strings.Builder
	for i := range len(text) {
		switch {
		case !hidden[i]:
			out.WriteByte(text[i])
		case i == 0 || !hidden[i-1]:
			out.WriteString(redacted)
		}
	}
	return out.String()
}

// encodings lists the forms that Helm's template functions and Go's messages give a value.
func encodings(value string) []string {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	asJSON, _ := json.Marshal(value) // A string always encodes.
	forms := []string{
		value,
		unquote(strconv.Quote(value)),
		unquote(string(asJSON)),
		url.QueryEscape(value),
		url.PathEscape(value),
		html.EscapeString(value),
		hex.EncodeToString([]byte(value)),
		base32.StdEncoding.EncodeToString([]byte(value)),
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		// Inside a longer text, such as "user:password", it can start at any byte of a group of three.
		for skipped := range 3 {
			rest := value[skipped:]
			if groups := rest[:len(rest)/3*3]; len(groups) >= shortestSecret {
				forms = append(forms, encoding.EncodeToString([]byte(groups)))
			}
		}
	}
	return forms
}

// escapedPattern matches a value in any case, and however the punctuation between its words is escaped.
// It is nil when the text, in lower case, cannot hold the value.
func escapedPattern(value, lowerText string) *regexp.Regexp {
	words := word.FindAllString(value, -1)
	absent := func(word string) bool { return !strings.Contains(lowerText, strings.ToLower(word)) }
	if len(value) > longestPattern || len(strings.Join(words, "")) < shortestSecret ||
		slices.ContainsFunc(words, absent) {
		return nil
	}
	return regexp.MustCompile("(?i)" + strings.Join(words, escapes))
}

// Placeholders returns values of the same shape that hold nothing secret.
func Placeholders(secret Values) Values {
	replaced, _ := mapLeaves(secret, func(leaf any) any {
		switch leaf.(type) {
		case string:
			return "slipwayplaceholder"
		case float64:
			return float64(86753)
		}
		return leaf
	}).(Values)
	return replaced
}

// mapLeaves returns a copy in which all that is neither a map nor a list has been passed through replace.
func mapLeaves(value any, replace func(any) any) any {
	switch value := value.(type) {
	case Values:
		fields := Values{}
		for key, field := range value {
			fields[key] = mapLeaves(field, replace)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = mapLeaves(item, replace)
		}
		return items
	}
	return replace(value)
}

// FileNamedIn says which of the chart's files a failure's text speaks of, without quoting anything else of it.
func (c *Chart) FileNamedIn(text string) string {
	const schemaFile = "values.schema.json"
	for _, file := range c.files {
		isTemplate := strings.Contains(file.Name, "templates/")
		if isTemplate && strings.Contains(text, file.Name) ||
			file.Name == schemaFile && strings.Contains(text, "schema") {
			return file.Name
		}
	}
	return "one of its files"
}

// WithoutPartsOf returns the secret values but for the texts that are a part of the public one.
func WithoutPartsOf(public string, secret Values) Values {
	left, _ := mapLeaves(secret, func(leaf any) any {
		if text, isText := leaf.(string); isText && strings.Contains(public, text) {
			return nil
		}
		return leaf
	}).(Values)
	return left
}
