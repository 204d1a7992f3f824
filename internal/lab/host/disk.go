//go:build linux

package host

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/slipway/terraform-provider-slipway/internal/lab/keys"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/network"
)

// volumes are kept off the overlay, because containers' own overlays cannot stand on one.
var volumes = []string{"/var/lib/containerd", "/var/lib/kubelet"}

// CreateDisk gives the host a bare disk with that root file system, unless it has one.
func (h Host) CreateDisk(rootfs string) error {
	if _, err := os.Lstat(h.path("lower")); err == nil {
		return nil
	}
	dirs := []string{"root", "work", "upper/etc/ssh"}
	for _, volume := range volumes {
		dirs = append(dirs, "volumes"+volume)
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(h.path(dir), 0o755); err != nil {
			return err
		}
	}
	if err := errors.Join(h.writeIdentity(), h.writeHostKeys()); err != nil {
		return err
	}
	// This link marks the disk as complete, and ties it to one build of the system.
	base, err := filepath.EvalSymlinks(rootfs)
	if err != nil {
		return err
	}
	return os.Symlink(base, h.path("lower"))
}

func (h Host) writeIdentity() error {
	ca, err := os.ReadFile(layout.CACert())
	if err != nil {
		return err
	}
	authorized, err := os.ReadFile(layout.SSHKey() + ".pub")
	if err != nil {
		return err
	}
	home := "home/" + layout.User
	for name, text := range map[string]string{
		"etc/hostname":                      h.String() + "\n",
		"etc/hosts":                         "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " + h.String() + "\n",
		"etc/machine-id":                    fmt.Sprintf("%x\n", random128()),
		"etc/resolv.conf":                   "nameserver " + network.Gateway().String() + "\n",
		"etc/ssl/certs/ca-certificates.crt": string(ca),
		// From here update-ca-certificates would put it back.
		"usr/local/share/ca-certificates/slipway-lab.crt": string(ca),
		home + "/.ssh/authorized_keys":                    string(authorized),
	} {
		file := h.path("upper", name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	const uid = 1000
	for _, name := range []string{"", ".ssh", ".ssh/authorized_keys"} {
		if err := os.Chown(h.path("upper", home, name), uid, uid); err != nil {
			return err
		}
	}
	return nil
}

// writeHostKeys makes two kinds, as real hosts have, so that a client must ask for the kind it knows.
func (h Host) writeHostKeys() error {
	_, edKey, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	ecKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	return errors.Join(keys.WriteSSH(h.path("upper/etc/ssh/ssh_host_ed25519_key"), edKey),
		keys.WriteSSH(h.path("upper/etc/ssh/ssh_host_ecdsa_key"), ecKey))
}

// mountDisk mounts the overlay, which is volatile: it never waits for the
// machine's disk. A lab host's power cut spares the page cache, so nothing is lost.
func (h Host) mountDisk() error {
	// The kernel leaves this mark to refuse a second mount of a volatile overlay.
	if err := os.RemoveAll(h.path("work/work/incompat")); err != nil {
		return err
	}
	options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s,index=off,volatile", h.path("lower"), h.path("upper"),
		h.path("work"))
	if err := unix.Mount("overlay", h.path("root"), "overlay", 0, options); err != nil {
		return fmt.Errorf("mount the overlay: %w", err)
	}
	return nil
}

func random128() []byte {
	id := make([]byte, 16)
	_, _ = rand.Read(id) // never fails
	return id
}
