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

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// String is a check of a text, and the framework's validator for it. Null and unknown values pass.
type String func(text string) error

func (String) Description(context.Context) string         { return "" }
func (String) MarkdownDescription(context.Context) string { return "" }

func (c String) ValidateString(_ context.Context, request validator.StringRequest, response *validator.StringResponse) {
	if !request.ConfigValue.IsNull() && !request.ConfigValue.IsUnknown() {
		Invalid(request.Path, c(request.ConfigValue.ValueString()), &response.Diagnostics)
	}
}

// Invalid reports an attribute's value as invalid, unless err is nil.
func Invalid(at path.Path, err error, diags *diag.Diagnostics) {
	if err != nil {
		diags.AddAttributeError(at, "Invalid value for "+at.String(), err.Error())
	}
}

// Parses makes a check of a parser.
func Parses[T any](parse func(string) (T, error)) String {
	return func(text string) error {
		_, err := parse(text)
		return err
	}
}

// Version is a check of a version that may also warn, and the framework's validator for it.
type Version func(compat.Version) (warning string, err error)

func (Version) Description(context.Context) string         { return "" }
func (Version) MarkdownDescription(context.Context) string { return "" }

func (c Version) ValidateString(
	_ context.Context, request validator.StringRequest, response *validator.StringResponse,
) {
	if request.ConfigValue.IsNull() || request.ConfigValue.IsUnknown() {
		return
	}
	var warning string
	version, err := compat.Parse(request.ConfigValue.ValueString())
	if err == nil {
		warning, err = c(version)
	}
	Invalid(request.Path, err, &response.Diagnostics)
	if err == nil && warning != "" {
		response.Diagnostics.AddAttributeWarning(request.Path, "Untried version", warning)
	}
}

// ParsedVersion reads a value that has passed Version. It is zero while that is unknown.
func ParsedVersion(text string) compat.Version {
	parsed, _ := compat.Parse(text)
	return parsed
}

// DurationBetween validates a duration. Both limits are allowed.
func DurationBetween(least, most string) String {
	return func(text string) error {
		if d, err := time.ParseDuration(text); err != nil || d < ParsedDuration(least) || d > ParsedDuration(most) {
			return fmt.Errorf("%q is not a duration from %s to %s; the units are s, m and h", text, least, most)
		}
		return nil
	}
}

// ParsedDuration reads a value that has passed DurationBetween.
func ParsedDuration(text string) time.Duration {
	parsed, _ := time.ParseDuration(text)
	return parsed
}

// KubernetesRule makes a check of one of Kubernetes' validation functions.
func KubernetesRule(rule func(string) []string) String {
	return func(text string) error {
		if reasons := rule(text); len(reasons) > 0 {
			return fmt.Errorf("%q: %s", text, strings.Join(reasons, "; "))
		}
		return nil
	}
}

// Matching makes a check of a pattern. What describes the pattern in the error.
func Matching(pattern, what string) String {
	compiled := regexp.MustCompile(pattern)
	return func(text string) error {
		if !compiled.MatchString(text) {
			return fmt.Errorf("%q is not %s", text, what)
		}
		return nil
	}
}

// The checks of names.
var (
	DNSLabel   = KubernetesRule(validation.IsDNS1123Label)
	DNSName    = KubernetesRule(validation.IsDNS1123Subdomain)
	LabelValue = KubernetesRule(validation.IsValidLabelValue)
	MemberName = Matching(`^[a-z0-9]([a-z0-9-]{0,46}[a-z0-9])?$`,
		"a name of up to 48 lower-case letters, digits and dashes")
	Word = Matching(`^[A-Za-z0-9][\w.-]{0,62}$`,
		"a word of up to 63 letters, digits, dots, dashes and underscores")
	groupName = Matching(`^[A-Za-z0-9][\w.:@/-]{0,62}$`,
		"a group's name of up to 63 letters, digits and the signs . : @ / _ -")
	ImageRepository = Matching(`^[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9][\w.-]*)*$`,
		"a registry with an optional path, such as registry.example.com/k8s")
	flagName       = Matching(`^[a-z][a-z0-9_-]*$`, "a flag's name; leave out the leading dashes")
	checkPathSigns = Matching(`^(/[\pL\pN._@+-]+)+$`,
		"an absolute path of letters, digits and the signs . _ @ + -, with no slash at the end")
)

// Line refuses what no unit, env file or flag can hold.
var Line String = func(text string) error {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return errors.New("it holds a line break or another control character")
	}
	return nil
}

// Filled is Line, and also refuses a blank text.
var Filled String = func(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("it is empty")
	}
	return Line(text)
}

// FlagNameExcept accepts a flag's name, but for those that Slipway sets.
func FlagNameExcept(managed []string) String {
	return func(name string) error {
		if slices.Contains(managed, strings.ReplaceAll(name, "_", "-")) {
			return fmt.Errorf("--%s is managed by Slipway", name)
		}
		return flagName(name)
	}
}

// IPv4Range makes a check for a range whose prefix length is within the limits.
func IPv4Range(widest, narrowest int) String {
	return ipRange(netip.Addr.Is4, "an IPv4 range such as 10.244.0.0/16", widest, narrowest)
}

// IPv6Range is IPv4Range for the other family.
func IPv6Range(widest, narrowest int) String {
	isIPv6 := func(address netip.Addr) bool { return address.Is6() && !address.Is4In6() && address.IsGlobalUnicast() }
	return ipRange(isIPv6, "an IPv6 range such as fd00:10:244::/56", widest, narrowest)
}

func ipRange(fits func(netip.Addr) bool, what string, widest, narrowest int) String {
	return func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		switch {
		case err != nil || !fits(prefix.Addr()):
			return fmt.Errorf("%q is not %s", text, what)
		case prefix != prefix.Masked():
			return fmt.Errorf("%s is an address within a range; write %s", text, prefix.Masked())
		case prefix.Bits() < widest || prefix.Bits() > narrowest:
			return fmt.Errorf("%s must be from /%d to /%d", text, widest, narrowest)
		}
		return nil
	}
}

// ParsedPrefix reads a value that has passed its check. It overlaps nothing while that is unknown.
func ParsedPrefix(text string) netip.Prefix {
	parsed, _ := netip.ParsePrefix(text)
	return parsed
}

// CertificateName accepts an IP address or a DNS name, which may start with a wildcard.
var CertificateName String = func(text string) error {
	if _, err := netip.ParseAddr(text); err == nil {
		return nil
	}
	return DNSName(strings.TrimPrefix(text, "*."))
}

// Endpoint accepts HOST:PORT.
var Endpoint String = func(text string) error {
	name, port, err := net.SplitHostPort(text)
	_, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil || port == "0" || strings.HasPrefix(name, "*") {
		return fmt.Errorf("%q is not HOST:PORT, such as api.example.com:6443", text)
	}
	return CertificateName(name)
}

// ServerURL accepts an https URL with no login in it.
var ServerURL String = func(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil {
		return fmt.Errorf("%q is not a URL such as https://api.example.com:6443", text)
	}
	return nil
}

// AdminGroup accepts the name of a group that may be bound to cluster-admin.
var AdminGroup String = func(group string) error {
	if strings.HasPrefix(group, "system:") {
		return errors.New("groups that start with system: are Kubernetes' own, " +
			"and all their members would become administrators")
	}
	return groupName(group)
}

// mostErrors bounds the errors of one check. Terraform takes minutes to print thousands, and nobody reads them.
const mostErrors = 10

// HasEnoughErrors reports whether a check of many items should stop, and says so the first time.
func HasEnoughErrors(diags *diag.Diagnostics) bool {
	if diags.ErrorsCount() < mostErrors {
		return false
	}
	diags.AddWarning("There may be more errors", fmt.Sprintf("The check has stopped after %d.", mostErrors))
	return true
}
