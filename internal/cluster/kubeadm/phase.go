package kubeadm

import (
	"embed"
	"slices"

	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// Phase is the arguments of `kubeadm init phase`.
type Phase []string

// RunScript runs phases with a configuration. Each purpose has its own file, so that steps can run side by side.
func RunScript(purpose, config string, phases ...Phase) host.Script {
	file := configFile(purpose, config)
	script := host.Put(file)
	command := []string{"quietly", host.BinDir + "/kubeadm", "init", "phase"}
	for _, phase := range phases {
		script += host.Call(slices.Concat(command, phase, []string{"--config", file.Path})...)
	}
	return script
}

// RenderScript has kubeadm write the manifests to Dir, where they restart nothing.
// RenderedPath is removed first and written last, so that a killed script is noticed.
func RenderScript(config string) host.Script {
	file := configFile("manifests", config)
	render := host.Render(templates, "render.sh", struct{ Dir, Config string }{Dir, file.Path})
	script := host.Call("rm", "-f", RenderedPath) + host.Put(file)
	return script + host.Script(render) + host.Call("mv", file.Path, RenderedPath)
}

func configFile(purpose, config string) host.File {
	return host.File{Path: Dir + "/config-" + purpose + ".yaml", Content: config, Mode: host.Private}
}
