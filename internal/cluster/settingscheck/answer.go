package settingscheck

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/cluster"
	"github.com/slipway/terraform-provider-slipway/internal/compat"
)

// answer is what a program says of the settings that the user passes to it.
type answer struct {
	// known is false when the program could not be asked.
	known bool
	// objections name the settings that it rejects, or would ignore.
	objections []string
}

// InvalidPort stops a kubelet after it has read its settings.
// Users cannot set healthzPort, so it always takes effect.
const InvalidPort = "99999"

var (
	failureLine = regexp.MustCompile(
		`^(?:Error: |error: |panic: |[EF]\d{4} )|^unknown (?:shorthand )?flag|^invalid argument`,
	)
	ignoredFlag = regexp.MustCompile(
		`^Flag (--\S+) has been deprecated, .*(?i:has no effect|no longer has any effect|is a no-op)`,
	)
	ignoredField = regexp.MustCompile(`(?i)unknown field[^,]*`)
	quotedError  = regexp.MustCompile(`\berr=("(?:[^"\\]|\\.)*")`)
	// afterComplaints is the end of the kubelet's list of invalid settings. Old versions print the whole file there.
	afterComplaints = regexp.MustCompile(`\]?, path: .*`)
)

// parseFlagsAnswer reads the output of check-flags.sh.
func parseFlagsAnswer(output string) answer {
	var result answer
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		if failure := failureOf(line); failure != "" {
			result.known = true
			result.objections = append(result.objections, "rejects its settings: "+failure)
		}
		result.known = result.known || strings.HasPrefix(line, "Kubernetes v")
		result.objections = append(result.objections, ignoredSettings(line)...)
	}
	result.objections = slices.Compact(result.objections)
	return result
}

// parseKubeletAnswer reads the output of check-kubelet.sh.
// A kubelet of another version than wanted cannot answer for it.
func parseKubeletAnswer(output string, wanted compat.Version) answer {
	var result answer
	versionLine, output, _ := strings.Cut(output, "\n")
	if version, _ := compat.Find(versionLine); version != wanted {
		return result
	}
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		result.objections = append(result.objections, ignoredSettings(line)...)
		failure := failureOf(line)
		if failure == "" {
			continue
		}
		result.known = true
		for _, complaint := range kubeletComplaints(failure) {
			result.objections = append(result.objections, "rejects its settings: "+complaint)
		}
	}
	return result
}

// kubeletComplaints splits a kubelet's failure, and leaves out what the check itself has caused.
func kubeletComplaints(failure string) []string {
	parts := strings.Split(afterComplaints.ReplaceAllString(failure, ""), "invalid configuration: ")
	if len(parts) > 1 {
		parts = parts[1:]
	}
	var complaints []string
	for _, part := range parts {
		switch {
		case strings.Contains(part, InvalidPort) && strings.Contains(strings.ToLower(part), "healthzport"):
		case strings.Contains(part, "permission denied"): // The real kubelet is root.
		case strings.Contains(strings.ToLower(part), "must be less than imagegchigh"):
			// One of the two thresholds follows each host's disk.
		default:
			complaints = append(complaints, strings.TrimRight(part, ", ]"))
		}
	}
	return complaints
}

// ignoredSettings names the flags and fields that a line of a program's log says it passes over.
func ignoredSettings(line string) []string {
	if match := ignoredFlag.FindStringSubmatch(line); match != nil {
		return []string{"would ignore " + match[1] + ", which has no effect in this version"}
	}
	if !strings.Contains(strings.ToLower(line), "lenient decoding") {
		return nil
	}
	var ignored []string
	for _, field := range ignoredField.FindAllString(loggedError(line), -1) {
		ignored = append(ignored, "would ignore a setting of extra_config: "+field)
	}
	return ignored
}

// failureOf returns the cause in a line with which a program gives up, in klog's text or in JSON. Other lines give "".
func failureOf(line string) string {
	var entry struct{ Err string }
	if json.Unmarshal([]byte(line), &entry) == nil {
		return entry.Err
	}
	if !failureLine.MatchString(line) {
		return ""
	}
	return strings.TrimPrefix(loggedError(line), "Error: ")
}

// loggedError returns the err value of a klog line, or else the line without klog's header.
func loggedError(line string) string {
	if match := quotedError.FindStringSubmatch(line); match != nil {
		if text, err := strconv.Unquote(match[1]); err == nil {
			return text
		}
	}
	return cluster.TrimLogHeader(line)
}
