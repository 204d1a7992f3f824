// Package check validates single values of a configuration.
package check

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// stringCheck makes a validator of a function.
type stringCheck func(string) (warning string, err error)

// String makes a validator of a check. Null and unknown values pass.
func String(check func(string) error) validator.String {
	return stringCheck(func(text string) (string, error) { return "", check(text) })
}

func (stringCheck) Description(context.Context) string         { return "" }
func (stringCheck) MarkdownDescription(context.Context) string { return "" }

func (c stringCheck) ValidateString(
	_ context.Context, request validator.StringRequest, response *validator.StringResponse,
) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	switch warning, err := c(request.ConfigValue.ValueString()); {
	case err != nil:
		response.Diagnostics.AddAttributeError(request.Path, "Invalid value for "+request.Path.String(), err.Error())
	case warning != "":
		response.Diagnostics.AddAttributeWarning(request.Path, "Untried version", warning)
	}
}

// Entries validates a map's keys and values.
func Entries(key, value func(string) error) []validator.Map {
	return []validator.Map{
		mapvalidator.NoNullValues(),
		mapvalidator.KeysAre(String(key)),
		mapvalidator.ValueStringsAre(String(value)),
	}
}

// Version validates a version, by a check that may also warn.
func Version(check func(compat.Version) (string, error)) validator.String {
	return stringCheck(func(text string) (string, error) {
		version, err := compat.Parse(text)
		if err != nil {
			return "", err
		}
		return check(version)
	})
}

// ParsedVersion reads a value that has passed Version. It is zero while that is unknown.
func ParsedVersion(text string) compat.Version {
	parsed, _ := compat.Parse(text)
	return parsed
}

// DurationBetween validates a duration. Both limits are allowed.
func DurationBetween(least, most string) validator.String {
	return String(func(text string) error {
		if d, err := time.ParseDuration(text); err != nil || d < ParsedDuration(least) || d > ParsedDuration(most) {
			return fmt.Errorf("%q is not a duration from %s to %s; the units are s, m and h", text, least, most)
		}
		return nil
	})
}

// ParsedDuration reads a value that has passed DurationBetween.
func ParsedDuration(text string) time.Duration {
	parsed, _ := time.ParseDuration(text)
	return parsed
}

// KubernetesRule makes a check of one of Kubernetes' validation functions.
func KubernetesRule(rule func(string) []string) func(string) error {
	return func(text string) error {
		if reasons := rule(text); len(reasons) > 0 {
			return fmt.Errorf("%q: %s", text, strings.Join(reasons, "; "))
		}
		return nil
	}
}

// Matching makes a check of a pattern. What describes the pattern in the error.
func Matching(pattern, what string) func(string) error {
	compiled := regexp.MustCompile(pattern)
	return func(text string) error {
		if !compiled.MatchString(text) {
			return fmt.Errorf("%q is not %s", text, what)
		}
		return nil
	}
}

var (
	Word  = Matching(`^[A-Za-z0-9][\w.-]{0,62}$`, "a word of up to 63 letters, digits, dots, dashes and underscores")
	Group = Matching(`^[A-Za-z0-9][\w.:@/-]{0,62}$`,
		"a group's name of up to 63 letters, digits and the signs . : @ / _ -")
	ImageRepository = Matching(`^[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][\w.-]*)*$`,
		"a registry with an optional path, such as registry.example.com/k8s")
	FlagName       = Matching(`^[a-z][a-z0-9_-]*$`, "a flag's name; leave out the leading dashes")
	checkPathSigns = Matching(`^(/[\pL\pN._@+-]+)+$`,
		"an absolute path of letters, digits and the signs . _ @ + -, with no slash at the end")
)

// Line refuses what no unit, env file or flag can hold.
func Line(text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("it holds a line break or another control character")
	}
	return nil
}

// Filled is Line, and also refuses a blank text.
func Filled(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	return Line(text)
}

// FlagNameExcept is FlagName, and also refuses the flags that Slipway sets.
func FlagNameExcept(managed []string) func(string) error {
	return func(name string) error {
		if slices.Contains(managed, strings.ReplaceAll(name, "_", "-")) {
			return fmt.Errorf("--%s is managed by Slipway", name)
		}
		return FlagName(name)
	}
}

// IPv4Range makes a check for a range whose prefix length is within the limits.
func IPv4Range(widest, narrowest int) func(string) error {
	return func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || !prefix.Addr().Is4():
			return fmt.Errorf("%q is not an IPv4 range such as 10.244.0.0/16", text)
		case prefix != prefix.Masked():
			return fmt.Errorf("%s is an address within a range; write %s", text, prefix.Masked())
		case prefix.Bits() < widest || prefix.Bits() > narrowest:
			return fmt.Errorf("%s must be from /%d to /%d", text, widest, narrowest)
		}
		return nil
	}
}

// ParsedPrefix reads a value that has passed IPv4Range. It overlaps nothing while that is unknown.
func ParsedPrefix(text string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(text)
	return parsed
}

// CertificateName accepts an IP address or a DNS name, which may start with a wildcard.
func CertificateName(text string) error {
	if _, err := netip.ParseAddr(text); err == nil {
		return nil
	}
	return KubernetesRule(validation.IsDNS1123Subdomain)(strings.TrimPrefix(text, "*."))
}

// Endpoint accepts HOST:PORT.
func Endpoint(text string) error {
	name, port, err := net.SplitHostPort(text)
	_, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil || port == "0" ||
		strings.HasPrefix(name, "*") {
		return fmt.Errorf("%q is not HOST:PORT, such as api.example.com:6443", text)
	}
	return CertificateName(name)
}

// ServerURL accepts an https URL with no login in it.
func ServerURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" ||
		parsed.User != nil {
		return fmt.Errorf("%q is not a URL such as https://api.example.com:6443", text)
	}
	return nil
}

var MemberName = Matching(`^[a-z0-9]([a-z0-9-]{0,46}[a-z0-9])?$`,
	"a name of up to 48 lower-case letters, digits and dashes")
