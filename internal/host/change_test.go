package host

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// fakeMounts stands in for the kernel: the file "mounts" is its table, and umount notes its argument in "unmounted".
const fakeMounts Script = `
state=$PWD/state table=$PWD/mounts
touch mounts unmounted
mount_table() { cat "$table"; }
mountpoint() { grep -qF " $(readlink -f "$2") " "$table"; }
timeout() { shift 3; "$@"; }
umount() { printf '%s\n' "${2#"$PWD"/}" >>unmounted; }
mounted() { printf 'disk %s/%s ext4 rw 0 0\n' "$PWD" "$1" >>"$table"; }
`

func realTempDir(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	assert.NilError(t, err)
	return dir
}

// afterChange runs a script with the functions for changes, and lists the files and links that are then under "host".
func afterChange(t *testing.T, script Script) []string {
	t.Helper()
	listing := sh(t, realTempDir(t), changeLibrary+fakeMounts+"mkdir host\n"+script+"\nfind host ! -type d | sort")
	return strings.Fields(regexp.MustCompile(`\d{8}T[\d.]+Z`).ReplaceAllString(listing, "TIME"))
}

func TestSetPartsAside(t *testing.T) {
	const setAside = "\nset_parts_aside \"$PWD/host/kubelet\" \"$PWD/host/kubelet/pods\" \"$PWD/host/kubelet/absent\""
	for _, c := range []struct {
		name  string
		given Script
		want  []string
	}{
		{
			"a plain folder is renamed",
			"mkdir -p host/kubelet/pods; touch host/kubelet/pods/a",
			[]string{"host/kubelet.slipway-aside-TIME/pods/a"},
		},
		{
			"a link stays, and so does other data on its disk",
			"mkdir -p host/disk/pods; touch host/disk/pods/a host/disk/theirs; ln -s disk host/kubelet",
			[]string{"host/disk/slipway-aside-TIME/pods/a", "host/disk/theirs", "host/kubelet"},
		},
		{
			"a mount point stays",
			"mkdir -p host/kubelet/pods; touch host/kubelet/pods/a; mounted host/kubelet",
			[]string{"host/kubelet/slipway-aside-TIME/pods/a"},
		},
		{
			"a disk within the folder stays where it is mounted",
			"mkdir -p host/kubelet/pods; touch host/kubelet/pods/a; mounted host/kubelet/pods",
			[]string{"host/kubelet/pods/slipway-aside-TIME/a"},
		},
		{"a missing folder is no error", "", []string{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.DeepEqual(t, afterChange(t, c.given+setAside+setAside), c.want)
		})
	}
}

func TestRemoveKeysKeepsALink(t *testing.T) {
	got := afterChange(t, `mkdir -p host/plain host/disk/theirs; ln -s disk host/linked
touch host/plain/key host/disk/key host/disk/theirs/data; remove_keys host/plain host/linked host/absent`)
	assert.DeepEqual(t, got, []string{"host/disk/theirs/data", "host/linked"})
}

func TestMoveAsideKeepsFilesAndLinks(t *testing.T) {
	got := afterChange(t, `touch host/a.bak; ln -s nowhere host/b; state=$PWD/host/state; cd host
move_aside ./a.bak ./b ./absent; cd ..`)
	assert.DeepEqual(t, got, []string{"host/state/replaced./a.bak.TIME", "host/state/replaced./b.TIME"})
}

// A limit on the size of files stands in for a disk that fills up.
func TestAProgramThatDoesNotFitLeavesTheOldOne(t *testing.T) {
	said := sh(t, realTempDir(t), changeLibrary+fakeMounts+`mkdir host state; echo old >host/kubelet
program() { head -c 100000 /dev/zero; }
want=$(program | sha256sum)
(trap '' XFSZ; ulimit -f 8; program | receive "$PWD/host/kubelet" "${want%% *}") 2>&1 | grep -o 'cannot be written'
ls -A host; cat host/kubelet`)
	assert.DeepEqual(t, strings.Split(strings.TrimSpace(said), "\n"), []string{"cannot be written", "kubelet", "old"})
}

func TestUnmountBelow(t *testing.T) {
	const given Script = `mkdir -p disk/pods/a; ln -s disk kubelet
for point in disk disk/pods disk/pods/a 'disk/pods/a/b\0401' disk/podsmore; do mounted "$point"; done
`
	t.Run("follows a link, goes deepest first, and leaves the disk", func(t *testing.T) {
		dir := realTempDir(t)
		sh(t, dir, changeLibrary+fakeMounts+given+"unmount_below kubelet/pods")
		unmounted, err := os.ReadFile(filepath.Join(dir, "unmounted"))
		assert.NilError(t, err)
		assert.Equal(t, string(unmounted), "disk/pods/a/b 1\ndisk/pods/a\n")
	})
	t.Run("ends the script if a volume stays mounted", func(t *testing.T) {
		script := changeLibrary + fakeMounts + given + "umount() { false; }; unmount_below kubelet/pods; echo went on"
		command := exec.Command("sh", "-euc", string(script))
		command.Dir = realTempDir(t)
		out, err := command.CombinedOutput()
		assert.ErrorContains(t, err, "exit status 1")
		assert.Equal(t, string(out), command.Dir+"/disk/pods/a cannot be unmounted\n")
	})
}
