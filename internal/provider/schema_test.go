package provider

import (
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

// attributesIn gives every attribute of a block, however deep, by its dotted path.
func attributesIn(
	prefix string, block *tfprotov6.SchemaBlock, visit func(path string, attribute *tfprotov6.SchemaAttribute),
) {
	for _, attribute := range block.Attributes {
		visit(prefix+attribute.Name, attribute)
		if nested := attribute.NestedType; nested != nil {
			attributesIn(prefix+attribute.Name+".", &tfprotov6.SchemaBlock{Attributes: nested.Attributes}, visit)
		}
	}
	for _, nested := range block.BlockTypes {
		attributesIn(prefix+nested.TypeName+".", nested.Block, visit)
	}
}

func TestEveryAttributeHasADescription(t *testing.T) {
	all := newTerraform(t).schemas
	for _, schemas := range []map[string]*tfprotov6.Schema{{"provider": all.Provider}, all.ResourceSchemas,
		all.DataSourceSchemas, all.EphemeralResourceSchemas} {
		for name, schema := range schemas {
			if schema.Block.Description == "" {
				t.Errorf("%s has no description", name)
			}
			attributesIn(name+".", schema.Block, func(path string, attribute *tfprotov6.SchemaAttribute) {
				if attribute.Description == "" {
					t.Errorf("%s has no description", path)
				}
			})
		}
	}
}

func TestCredentialsAreSensitiveAndInNoResource(t *testing.T) {
	all := newTerraform(t).schemas
	secret := func(name string) bool {
		return strings.HasSuffix(name, "password") ||
			slices.Contains([]string{"private_key", "passphrase", "client_key", "kubeconfig"}, name)
	}
	for _, schema := range []*tfprotov6.Schema{all.Provider, all.DataSourceSchemas["slipway_kubeconfig"],
		all.EphemeralResourceSchemas["slipway_kubeconfig"]} {
		attributesIn("", schema.Block, func(path string, attribute *tfprotov6.SchemaAttribute) {
			if secret(attribute.Name) && !attribute.Sensitive {
				t.Errorf("%s is not sensitive", path)
			}
		})
	}
	for name, schema := range all.ResourceSchemas {
		attributesIn(name+".", schema.Block, func(path string, attribute *tfprotov6.SchemaAttribute) {
			if secret(attribute.Name) {
				t.Errorf("%s would put a secret in state", path)
			}
		})
	}
}
