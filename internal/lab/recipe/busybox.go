package recipe

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/oci"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

// busyboxSuite is Debian 13: in Debian 12's BusyBox, `wget -T` crashes.
const busyboxSuite = "trixie"

func busybox() *store.Part {
	names := tagged("docker.io/library/busybox", "1.37")
	return &store.Part{
		Name: "busybox", Title: "the busybox image", Inputs: append([]string{revision, busyboxSuite}, names...),
		Build: func(ctx context.Context, dir string) error {
			if err := extractPackages(ctx, busyboxSuite, filepath.Join(dir, "root"), "busybox-static"); err != nil {
				return err
			}
			layer, err := busyboxLayer(ctx, dir)
			if err != nil {
				return err
			}
			return oci.Image{
				Names:  names,
				Cmd:    []string{"sh"},
				Layers: []oci.Layer{layer},
			}.Write(filepath.Join(dir, "registry"))
		},
	}
}

func busyboxLayer(ctx context.Context, dir string) (oci.Layer, error) {
	program := filepath.Join(dir, "root/usr/bin/busybox")
	applets, err := command.Output(exec.CommandContext(ctx, program, "--list"))
	if err != nil {
		return nil, err
	}
	layer := oci.Layer{
		"etc/passwd":        {Text: "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"},
		"etc/group":         {Text: "root:x:0:\nnobody:x:65534:\n"},
		"etc/nsswitch.conf": {Text: "hosts: files dns\n"},
		"root":              {},
		"run":               {},
		"tmp":               {Sticky: true},
		"usr/bin/env":       {Link: "/bin/busybox"},
		"var/run":           {Link: "/run"},
		"var/www":           {},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		layer["bin/"+applet] = oci.File{Link: "busybox"}
	}
	layer["bin/busybox"] = oci.File{Source: program}
	return layer, nil
}
