package recipe

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/slipway/terraform-provider-slipway/internal/lab/command"
	"github.com/slipway/terraform-provider-slipway/internal/lab/layout"
	"github.com/slipway/terraform-provider-slipway/internal/lab/store"
)

const (
	barePackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,procps,ca-certificates"
	// repositoryPackages can be installed on a host, and are not in a bare one.
	repositoryPackages = "haproxy iptables conntrack socat ipset nftables ethtool curl keepalived age"
)

//go:embed rootfs.sh
var rootfsScript string

// debian builds rootfs/, the apt repository, and unpacked/: the repository's files, for images.
func debian() *store.Part {
	return system("debian", "Debian 12", "bookworm", "debian", repositoryPackages)
}

// otherSystems also offer what people may have put on a host before.
func otherSystems() []*store.Part {
	return []*store.Part{
		system("debian-11", "Debian 11", "bullseye", "bullseye", repositoryPackages+" containerd fish"),
		system("debian-13", "Debian 13", "trixie", "trixie", repositoryPackages+" ufw firewalld systemd-resolved"),
	}
}

func system(name, title, suite, folder, packages string) *store.Part {
	return &store.Part{
		Name: name, Title: "the hosts' " + title + " system and apt repository",
		Inputs: []string{revision, barePackages, packages, rootfsScript},
		Build: func(ctx context.Context, dir string) error {
			repository := filepath.Join(dir, "www", "deb.debian.org", folder)
			script := filepath.Join(dir, "rootfs.sh")
			if err := writeFile(script, []byte(rootfsScript), 0o755); err != nil {
				return err
			}
			cmd := mmdebstrap(ctx, suite, filepath.Join(dir, "rootfs"), "--variant=minbase",
				"--include="+barePackages, "--customize-hook="+script,
				"--dpkgopt=force-unsafe-io", "--dpkgopt=path-exclude=/usr/share/doc/*",
				"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*")
			cmd.Env = append(os.Environ(), "LAB_USER="+layout.User, "LAB_PACKAGES="+packages,
				"LAB_REPOSITORY="+repository)
			if _, err := command.Output(cmd); err != nil {
				return err
			}
			// mmdebstrap writes this file last, so the hook cannot.
			sources := []byte("deb [trusted=yes] http://deb.debian.org/" + folder + " ./\n")
			if err := writeFile(filepath.Join(dir, "rootfs/etc/apt/sources.list"), sources, 0o644); err != nil {
				return err
			}
			return indexRepository(ctx, repository, filepath.Join(dir, "unpacked"))
		},
	}
}

func mmdebstrap(ctx context.Context, suite, target string, options ...string) *exec.Cmd {
	// In a mount namespace of its own, an interrupted run leaves no /dev or /proc mounted in the cache.
	args := append([]string{"--mount", "mmdebstrap", "--mode=root", `--aptopt=Acquire::Check-Valid-Until "false"`},
		options...)
	return exec.CommandContext(ctx, "unshare", append(args, suite, target, "http://deb.debian.org/debian")...)
}

// extractPackages unpacks packages, and those that they depend on, into root. It runs none of their scripts.
func extractPackages(ctx context.Context, suite, root, packages string, options ...string) error {
	options = append(options, "--variant=extract", "--include="+packages)
	_, err := command.Output(mmdebstrap(ctx, suite, root, options...))
	return err
}

// indexRepository makes a flat apt repository of a folder of packages, and unpacks them too.
func indexRepository(ctx context.Context, repository, unpacked string) error {
	packages, err := os.ReadDir(repository)
	if err != nil {
		return err
	}
	var index bytes.Buffer
	for _, p := range packages {
		file := filepath.Join(repository, p.Name())
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		control, err := command.Output(exec.CommandContext(ctx, "dpkg-deb", "--field", file))
		if err != nil {
			return err
		}
		fmt.Fprintf(&index, "%sFilename: %s\nSize: %d\nSHA256: %x\n\n", control, p.Name(), len(data),
			sha256.Sum256(data))
		if err := command.Run(ctx, "dpkg-deb", "--extract", file, unpacked); err != nil {
			return err
		}
	}
	if err := writeFile(filepath.Join(repository, "Packages"), index.Bytes(), 0o644); err != nil {
		return err
	}
	release := fmt.Appendf(nil, "Origin: Slipway lab\nDate: Wed, 01 Jan 2020 00:00:00 UTC\nSHA256:\n %x %d Packages\n",
		sha256.Sum256(index.Bytes()), index.Len())
	return writeFile(filepath.Join(repository, "Release"), release, 0o644)
}
