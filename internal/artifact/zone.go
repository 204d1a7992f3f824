package artifact

import "strings"

// Zone is a set of public mirrors.
type Zone struct {
	// Files is laid out as a source is. Registries holds a mirror's host by the host that it stands for.
	Files      string
	Registries map[string]string
}

// Zones are filed by name.
var Zones = map[string]Zone{
	"cn": {
		Files: "https://files.m.daocloud.io",
		Registries: map[string]string{
			"registry.k8s.io": "k8s.m.daocloud.io",
			"docker.io":       "docker.m.daocloud.io",
			"quay.io":         "quay.m.daocloud.io",
			"ghcr.io":         "ghcr.m.daocloud.io",
		},
	},
}

// sourceFor is empty for a file on any host but upstream's: the mirror has no business knowing of it.
func (z Zone) sourceFor(place string) string {
	if strings.HasPrefix(place, "github.com/") || strings.HasPrefix(place, "dl.k8s.io/") {
		return z.Files
	}
	return ""
}
