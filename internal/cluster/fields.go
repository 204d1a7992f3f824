package cluster

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// ParseFields reads a user's YAML or JSON with fields of a configuration of the given kind.
func ParseFields(text, kind string) (map[string]json.RawMessage, error) {
	var fields map[string]json.RawMessage
	documents := kubeyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))))
	for {
		var parsed map[string]json.RawMessage
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = yaml.UnmarshalStrict(document, &parsed)
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("it is not a YAML or JSON object: %w", err)
		case len(parsed) > 0 && fields != nil:
			return nil, errors.New("it holds more than one YAML document")
		case len(parsed) > 0:
			fields = parsed
		}
	}
	// A whole file is as good as its fields.
	if string(fields["kind"]) == strconv.Quote(kind) {
		delete(fields, "kind")
		delete(fields, "apiVersion")
	}
	return fields, nil
}
