package apply

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// publicFields are those whose values are known not to be secret, with all that is below them.
var publicFields = []string{
	"labels", "selector", "nodeSelector", "namespaceSelector", "objectSelector", "podSelector", "matchLabels",
	"affinity", "tolerations", "topologySpreadConstraints", "securityContext", "strategy", "updateStrategy",
	"requests", "limits", "roleRef", "subjects", "verbs", "apiGroups", "apiVersions", "operations", "resourceNames",
	"accessModes", "policyTypes", "externalIPs", "loadBalancerSourceRanges", "imagePullSecrets", "ipBlock",
	"secretKeyRef", "configMapKeyRef", "secretRef", "configMapRef", "fieldRef",
}

// publicTexts are those that hold a name, a path or one of a few words. In a custom resource, what is below one is not.
var publicTexts = []string{
	"image", "type", "protocol", "port", "targetPort", "cpu", "memory", "storage", "provisioner", "schedule",
	"serviceAccount", "serviceAccountName", "secretName", "claimName", "nodeName", "schedulerName", "serviceName",
	"mountPath", "subPath", "workingDir", "clusterIP", "loadBalancerIP", "externalName", "sessionAffinity",
	"sideEffects", "scope", "host", "minAvailable", "maxUnavailable",
}

var (
	// publicSuffix finds more of the publicTexts, such as dnsPolicy, volumeBindingMode and storageClassName.
	publicSuffix = regexp.MustCompile(`[a-z](Policy|Mode|ClassName)$`)
	// credentialName finds a field, a key or a variable whose name suggests a secret.
	credentialName = regexp.MustCompile(
		`(?i)pass|pwd|pw\b|secret|token|key|credential|auth|private|salt|seed|cookie|licen[cs]e|pin\b|otp|code|hash`)
	// settingValue is free text too plain to be a credential: one short word, or a small number with any unit.
	settingValue = regexp.MustCompile(`^([A-Z]?[a-z]{0,12}|[A-Z]{1,12}|-?\d{1,5}(\.\d{1,3})?[A-Za-z%]{0,2})$`)
	switchValue  = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|enabled|disabled)$`)
	bareValue    = regexp.MustCompile(`^[!#-~]+$`)
)

// describe sets the change's text. That has the values if both are known not to be secret.
func (c *Change) describe(live *unstructured.Unstructured) {
	c.Text = c.textWithoutValues()
	if !c.isPublic(live, c.old) || !c.isPublic(live, c.Value) || c.reorders() {
		return
	}
	switch c.Operation {
	case opAdd:
		c.Text += ", want " + format(c.Value)
	case opRemove:
		c.Text += ", with the value " + format(c.old)
	default:
		c.Text = fmt.Sprintf("is %s, want %s", format(c.old), format(c.Value))
	}
}

func (c *Change) textWithoutValues() string {
	switch {
	case c.Operation == opAdd:
		return "is missing"
	case c.Operation == opRemove:
		return "has been added"
	case c.reorders():
		return "is in another order"
	}
	return "has been changed"
}

// reorders reports whether a list takes the place of a list, which compare does for nothing but their order.
func (c *Change) reorders() bool {
	_, wasList := c.old.([]any)
	_, isList := c.Value.([]any)
	return wasList && isList
}

func (c *Change) isPublic(live *unstructured.Unstructured, value any) bool {
	const longestValue = 160
	keys := strings.Split(c.Pointer, "/")[1:]
	last := keys[len(keys)-1]
	isData := keys[0] == "data" || keys[0] == "binaryData"
	// The user chooses these keys, so their names prove nothing.
	isFreeKey := isData || slices.Contains(keys, "annotations") || keys[0] == "parameters"
	isPublicField := func(key string) bool { return slices.Contains(publicFields, key) }
	text := format(value)
	switch {
	case value == nil:
		return true
	case isData && kube.Is(live, "", "Secret"), len(text) > longestValue:
		return false
	case !isFreeKey && slices.ContainsFunc(keys, isPublicField), keys[0] == "rules":
		return true
	case !isPlain(value):
		return false
	case !isFreeKey && (slices.Contains(publicTexts, last) || publicSuffix.MatchString(last)):
		return true
	case switchValue.MatchString(text):
		return true
	}
	// An argument has no name to judge by.
	isItem := strings.HasSuffix(c.Field, "]")
	return !isItem && !credentialName.MatchString(c.settingName()) && settingValue.MatchString(fmt.Sprint(value))
}

// settingName is the field from its last list item on, such as "DEBUG].value". A container's name has no say.
func (c *Change) settingName() string { return c.Field[strings.LastIndex(c.Field, "[")+1:] }

func format(value any) string {
	text, isText := value.(string)
	switch {
	case !isText:
		encoded, _ := json.Marshal(value) // It was read from JSON.
		return string(encoded)
	case bareValue.MatchString(text):
		return text
	}
	return strconv.Quote(text)
}

// Hiding takes both values out of the text of each change that has a secret one. The other may be its successor.
func (d Difference) Hiding(isSecret func(value string) bool) Difference {
	hides := func(value any) bool {
		if text, isText := value.(string); isText {
			return isSecret(text)
		}
		const shortestSecretNumber = 4
		return value != nil && len(format(value)) >= shortestSecretNumber && !switchValue.MatchString(format(value)) &&
			isSecret(format(value))
	}
	d.Changes = slices.Clone(d.Changes)
	for i, change := range d.Changes {
		if hides(change.old) || hides(change.Value) {
			d.Changes[i].Text = change.textWithoutValues()
		}
	}
	return d
}
