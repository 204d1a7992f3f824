package chart

import (
	"errors"
	"maps"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Values have whatever shape their chart gives them.
type Values = map[string]any

var (
	lineNumber = regexp.MustCompile(`line \d+`)
	pastLimit  = regexp.MustCompile(`exceeded max depth of \d+|excessive aliasing`)
)

// ParseValues merges YAML texts, later ones winning, as Helm does with -f.
// Its errors quote nothing, since a text may be secret.
func ParseValues(texts ...string) (Values, error) {
	merged := Values{}
	for _, text := range texts {
		documents, err := kube.Documents([]byte(text))
		if err != nil {
			return nil, errors.New("this is not valid YAML: " +
				"it holds a NUL byte, or a document separator has text after it")
		}
		for _, document := range documents {
			var content any
			if err := yaml.Unmarshal(document, &content); err != nil {
				if limit := pastLimit.FindString(err.Error()); limit != "" {
					return nil, errors.New("this YAML is past a limit: " + limit)
				}
				text := "this is not valid YAML, near " + lineNumber.FindString(err.Error())
				return nil, errors.New(strings.TrimSuffix(text, ", near "))
			}
			values, isMap := content.(Values)
			if !isMap && content != nil {
				return nil, errors.New("values must be a YAML map, and not a list or a single value; " +
					`for a file, write file("values.yaml")`)
			}
			merged = Merge(merged, values)
		}
	}
	return merged, nil
}

// Merge lays top over base, and leaves both as they are. A null is kept: it tells Helm to drop the chart's default.
func Merge(base, top Values) Values {
	merged := Values{}
	maps.Copy(merged, base)
	for key, value := range top {
		lower, lowerIsMap := merged[key].(Values)
		if upper, isMap := value.(Values); isMap && lowerIsMap {
			value = Merge(lower, upper)
		}
		merged[key] = value
	}
	return merged
}

// Subtract returns the values that the known ones lack, or have otherwise.
func Subtract(all, known Values) Values {
	rest := Values{}
	for key, value := range all {
		inner, isMap := value.(Values)
		if knownInner, _ := known[key].(Values); isMap {
			rest[key] = Subtract(inner, knownInner)
		} else if !reflect.DeepEqual(value, known[key]) {
			rest[key] = value
		}
	}
	return rest
}
