package kube

import "regexp"

// denial matches the API's message for a request that its authorizer has denied. The status has no field for the verb.
var denial = regexp.MustCompile(`User "[^"]*" cannot (\w+) ` +
	`(?:resource "([^"]+)" in API group "([^"]*)"(?: in the namespace "([^"]+)")?|path "([^"]+)")`)

// MissingRight names the right whose lack an error's text tells of, such as "list secrets in the namespace app".
// It is empty for any other error.
func MissingRight(cause string) string {
	match := denial.FindStringSubmatch(cause)
	if match == nil {
		return ""
	}
	verb, resource, group, namespace, path := match[1], match[2], match[3], match[4], match[5]
	if path != "" {
		return verb + " " + path
	}
	if group != "" {
		resource += "." + group
	}
	if namespace == "" {
		return verb + " " + resource + " in the whole cluster"
	}
	return verb + " " + resource + " in the namespace " + namespace
}

// ReadAdvice says what to do about a read that has failed with this cause.
func ReadAdvice(cause string) string {
	if right := MissingRight(cause); right != "" {
		return "give the credentials the right to " + right
	}
	return "check the API and the credentials"
}
