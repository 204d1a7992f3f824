package recipe

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	terraformVersion = "1.15.5"
	opentofuVersion  = "1.11.5"
	providerVersion  = "0.1.0"
	platform         = runtime.GOOS + "_" + arch
)

// providerLauncher is what Terraform installs and hashes. It never changes, so
// a lock file stays valid however often the provider behind it is rebuilt.
const providerLauncher = "#!/bin/sh\nexec \"${SLIPWAY_LAB_PROVIDER:?this provider works only inside lab run}\" \"$@\"\n"

func terraform() *store.Part {
	source := prebuilt{
		conda:    []string{"terraform=" + terraformVersion},
		programs: []string{"terraform"},
		upstream: func(string) (string, string) {
			base := fmt.Sprintf("https://releases.hashicorp.com/terraform/%[1]s/terraform_%[1]s_", terraformVersion)
			return base + platform + ".zip", base + "SHA256SUMS"
		},
	}
	return &store.Part{
		Name: "terraform", Title: "Terraform " + terraformVersion,
		Inputs: []string{revision, terraformVersion, providerVersion, providerLauncher},
		Build: func(ctx context.Context, dir string) error {
			for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
				launcher := filepath.Join(dir, "mirror", registry, "slipway", "slipway", providerVersion, platform,
					"terraform-provider-slipway_v"+providerVersion)
				if err := writeFile(launcher, []byte(providerLauncher), 0o755); err != nil {
					return err
				}
			}
			return source.into(ctx, dir)
		},
	}
}

func opentofu() *store.Part {
	source := prebuilt{
		conda:    []string{"opentofu=" + opentofuVersion},
		programs: []string{"tofu"},
		upstream: func(string) (string, string) {
			base := githubRelease("opentofu/opentofu", "v"+opentofuVersion, "tofu_"+opentofuVersion+"_")
			return base + platform + ".zip", base + "SHA256SUMS"
		},
	}
	return &store.Part{
		Name:   "opentofu",
		Title:  "OpenTofu " + opentofuVersion,
		Inputs: []string{revision, opentofuVersion},
		Build:  source.into,
	}
}

// condaTools is empty without micromamba; make then uses the ones on PATH.
func condaTools(name, title string, packages ...string) *store.Part {
	if !onPath("micromamba") {
		return &store.Part{
			Name:  name,
			Title: "no " + name + " (there is no micromamba)",
			Build: func(context.Context, string) error { return nil },
		}
	}
	return &store.Part{
		Name: name, Title: title, Inputs: packages,
		Build: func(ctx context.Context, dir string) error { return condaInstall(ctx, dir, packages...) },
	}
}

func (c *catalog) tfplugindocs() *store.Part {
	build := c.tool("tfplugindocs")
	return &store.Part{Name: "tfplugindocs", Title: "tfplugindocs", Inputs: build.inputs(), Build: build.into}
}
