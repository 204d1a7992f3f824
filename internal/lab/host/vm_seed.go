//go:build linux

package host

import (
	"fmt"
	"os"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

// writeSeed writes the host's address and number of processors, and the files of cloud-init's NoCloud source.
func (v vm) writeSeed(options VMOptions) error {
	key, err := os.ReadFile(layout.SSHKey() + ".pub")
	if err != nil {
		return err
	}
	address := v.Address().String() + "/24"
	if options.NoSubnet {
		address = v.Address().String() + "/32"
	}
	cpus := "1"
	if options.TwoCPUs {
		cpus = "2"
	}
	if err := os.MkdirAll(v.path("seed"), 0o755); err != nil {
		return err
	}
	for name, text := range map[string]string{
		"address":             address,
		"cpus":                cpus,
		"seed/meta-data":      fmt.Sprintf("instance-id: %x\nlocal-hostname: %s\n", random128(), v),
		"seed/network-config": fmt.Sprintf(networkConfig, address, network.Gateway()),
		"seed/vendor-data":    fmt.Sprintf(vendorData, layout.User, strings.TrimSpace(string(key))),
		"seed/user-data":      options.UserData,
	} {
		if err := os.WriteFile(v.path(name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

const networkConfig = `version: 1
config:
- type: physical
  name: eth0
  subnets:
  - {type: static, address: %s, gateway: %[2]s, dns_nameservers: [%[2]s]}
`

const vendorData = `#cloud-config
users:
- name: %s
  shell: /bin/bash
  sudo: ALL=(ALL) NOPASSWD:ALL
  ssh_authorized_keys: [%q]
`
