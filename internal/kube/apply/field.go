package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// publicFields are those whose values are known not to be secret. Any other may hold one of a chart's secret values.
var publicFields = []string{
	"replicas", "minReplicas", "maxReplicas", "image", "imagePullPolicy", "port", "nodePort", "targetPort",
	"containerPort", "cpu", "memory", "served", "storage", "paused", "suspend", "hostNetwork", "privileged",
}

func within(field, parent string) bool {
	return field == parent || strings.HasPrefix(field, parent+".") || strings.HasPrefix(field, parent+"[")
}

// follow walks a JSON pointer. It returns the value there, and the field as people read it: spec.containers[web].image.
func follow(object *unstructured.Unstructured, pointer string) (value any, field string) {
	value = object.Object
	for _, token := range strings.Split(pointer, "/")[1:] {
		token = jsonpointer.Unescape(token)
		items, isList := value.([]any)
		if !isList {
			fields, _ := value.(map[string]any)
			value, field = fields[token], field+"."+token
			continue
		}
		value = nil
		if i, err := strconv.Atoi(token); err == nil && i < len(items) {
			value = items[i]
		}
		field += "[" + cmp.Or(nameOf(value), token) + "]"
	}
	return value, strings.TrimPrefix(field, ".")
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func (c *Change) describe(live *unstructured.Unstructured, old any) {
	_, c.Field = follow(live, c.Pointer)
	if list, appended := strings.CutSuffix(c.Field, "[-]"); appended {
		c.Field = list + "[" + cmp.Or(nameOf(c.Value), "last") + "]"
	}
	public := within(c.Field, "spec") &&
		slices.Contains(publicFields, c.Pointer[strings.LastIndex(c.Pointer, "/")+1:]) &&
		isPlain(old) && isPlain(c.Value)
	switch {
	case c.Operation == "add":
		c.Text = "is missing"
	case c.Operation == "remove":
		c.Text = "has been added"
	case public:
		c.Text = fmt.Sprintf("is %v, want %v", old, c.Value)
	default:
		c.Text = "has been changed"
	}
}

func isPlain(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// fillsPlaceholder recognises what a manifest leaves empty for a controller to fill.
func (c *Change) fillsPlaceholder(declared *unstructured.Unstructured) bool {
	const encodedNewline = "Cg=="
	if _, aggregated := declared.Object["aggregationRule"]; aggregated && within(c.Field, "rules") {
		return true
	}
	// A webhook's own controller may tighten this once it listens.
	if strings.HasPrefix(c.Pointer, "/webhooks/") && strings.HasSuffix(c.Pointer, "/failurePolicy") &&
		c.Value == "Ignore" {
		return true
	}
	// Older API servers apply a claimRef as a whole. Without the UID that binding adds, the claim loses its volume.
	if kube.Is(declared, "", "PersistentVolume") && within(c.Field, "spec.claimRef") {
		return true
	}
	if !strings.HasSuffix(c.Pointer, "/caBundle") && (!kube.Is(declared, "", "Secret") || !within(c.Field, "data")) {
		return false
	}
	return c.Operation == "remove" || c.Value == "" || c.Value == encodedNewline
}
