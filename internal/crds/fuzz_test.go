package crds

import (
	"testing"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

func FuzzUnpackAndRead(f *testing.F) {
	f.Add([]byte("\ufeffkind: List\r\nitems: [{kind: A}]\r\n---\r\n"))
	f.Add([]byte("PK\x03\x04"))
	f.Fuzz(func(t *testing.T, content []byte) {
		found, _ := unpack("file", content)
		for _, file := range found.files {
			objects, _ := kube.Objects(file)
			for _, object := range objects {
				if object.GetKind() == "" {
					t.Error("an object has no kind")
				}
			}
		}
	})
}
