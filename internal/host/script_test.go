package host

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/pki"
)

// sh runs a script from stdin in a folder, as a host would.
func sh(t rapid.TB, dir string, script Script) string {
	t.Helper()
	command := exec.Command("sh", "-eu")
	command.Dir, command.Stdin = dir, strings.NewReader(string(script))
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestAnyTextSurvivesCall(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	word := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("'\"\\$`!*?~#&;|<>(){}[]=%- \t\r\nq"))),
		rapid.StringMatching(`[^\x00]*`))
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(word, 1, 8).Draw(t, "words")
		got := sh(t, dir, Call(append([]string{"printf", `%s\000`}, words...)...))
		if want := strings.Join(words, "\x00") + "\x00"; got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestObserveScript(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		sh(t, dir, Call("mkdir", "-p", filepath.Dir(path)))
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
		return path
	}
	look := func(t *testing.T, probe Probe) Snapshot {
		snapshot, err := parseSnapshot(sh(t, dir, probe.script()+Call("record", "clock", "", "echo", "160")),
			time.Unix(100, 0))
		if err != nil {
			t.Fatal(err)
		}
		return snapshot
	}
	t.Run("a file comes back exactly, and a missing one is absent", func(t *testing.T) {
		const content = "600 0\nends in a dot and blank lines.1\n\n"
		odd, empty := write("it's a $file", content, 0o600), write("empty", "", 0o400)
		assert.DeepEqual(t, look(t, ProbeFiles(odd, empty, dir+"/missing", dir)).Files, map[string]ObservedFile{
			odd: {
				Mode:    0o600,
				UID:     os.Getuid(),
				Content: content,
				secret:  content,
			},
			empty: {Mode: 0o400, UID: os.Getuid()},
		}, cmpopts.EquateComparable(ObservedFile{}))
	})
	t.Run("a file that two probes ask for hides no other, and a name is no pattern", func(t *testing.T) {
		first, second := write("twice/a", "1", 0o600), write("twice/b", "2", 0o600)
		files := look(t, ProbeFiles(first, second)+ProbeFiles(first)).Files
		assert.DeepEqual(t, []string{files[first].Content, files[second].Content}, []string{"1", "2"})
		assert.DeepEqual(t, look(t, ProbeFiles(dir+"/twice/*")).Files, map[string]ObservedFile{})
	})
	t.Run("a NUL in a file does not shift the records", func(t *testing.T) {
		path := write("binary", "a\x00b", 0o600)
		snapshot := look(t, ProbeFiles(path))
		assert.DeepEqual(t, snapshot.Files[path].Content, "ab")
		assert.DeepEqual(t, snapshot.Facts.ClockOffset, time.Minute)
	})
	t.Run("a private key shows only when revealed", func(t *testing.T) {
		ca, err := pki.NewCA("test", pki.ECDSA, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		path := write("key.pem", ca.Key, 0o600)
		found := look(t, ProbeFiles(path)).Files[path]
		assert.DeepEqual(t, strings.Contains(found.Content, "PRIVATE KEY"), false)
		assert.DeepEqual(t, found.Reveal(), ca.Key)
	})
	t.Run("a folder's entries leave out lost+found and what was set aside", func(t *testing.T) {
		for _, name := range []string{"member", "lost+found", "slipway-aside-1"} {
			write("data/"+name+"/x", "", 0o600)
		}
		assert.DeepEqual(t, look(t, ProbeDirs(dir+"/data")).Dirs[dir+"/data"].Entries, []string{"member"})
	})
	t.Run("hidden entries and broken links count, up to twenty", func(t *testing.T) {
		odd, full := dir+"/odd [a]*", dir+"/full"
		sh(t, dir,
			Call("mkdir", odd, full)+Call("cd", odd)+"touch ..a .b; ln -s nowhere c; cd ../full; touch $(seq 30)")
		dirs := look(t, ProbeDirs(odd, full)).Dirs
		assert.DeepEqual(t, dirs[odd].Entries, []string{"..a", ".b", "c"})
		assert.DeepEqual(t, len(dirs[full].Entries), 20)
	})
	t.Run("a missing folder has the file system of its nearest parent", func(t *testing.T) {
		if found := look(t, ProbeDirs(dir+"/a/b")).Dirs[dir+"/a/b"]; found.Size == 0 || len(found.Entries) > 0 {
			t.Errorf("got %+v", found)
		}
	})
	t.Run("each folder has its own file system", func(t *testing.T) {
		dirs := look(t, ProbeDirs(dir, "/proc/absent", dir+"/a")).Dirs
		assert.Check(t, dirs[dir].Size > 0 && dirs[dir+"/a"].Size == dirs[dir].Size)
		assert.Equal(t, dirs["/proc/absent"].Size, int64(0))
	})
	t.Run("each unit gets its own part of systemd's answer, and none of a failed one", func(t *testing.T) {
		const answer = `printf 'MainPID=0\nActiveState=failed\n\nMainPID=1\nActiveState=active\n'`
		probe := Service{Unit: "a"}.Probe() + Service{Unit: "b"}.Probe()
		units := look(t, "systemctl() { "+answer+"; }\n"+probe).Units
		assert.DeepEqual(t, []string{units["a"].Active, units["b"].Active}, []string{"failed", "active"})
		assert.Equal(t, units["b"].PID, 1)
		units = look(t, "systemctl() { "+answer+"; false; }\n"+probe).Units
		assert.Equal(t, units["a"].Active+units["b"].Active, "")
	})
	t.Run("a link to nothing is told from a folder that is not made yet", func(t *testing.T) {
		sh(t, dir, "ln -s nowhere gone")
		dirs := look(t, ProbeDirs(dir+"/gone/pods", dir+"/new")).Dirs
		assert.Check(t, dirs[dir+"/gone/pods"].BrokenLink)
		assert.Check(t, !dirs[dir+"/new"].BrokenLink && !dirs[dir+"/new"].ReadOnly)
	})
	t.Run("a folder's files are read whatever their names, but for hidden ones", func(t *testing.T) {
		backup := write("it's in/a.yaml~", "1", 0o600)
		write("it's in/.a.yaml.swp", "2", 0o600)
		files := look(t, ProbeFilesIn(dir+"/it's in")+ProbeFilesIn(dir+"/absent")).Files
		assert.Equal(t, len(files), 1)
		assert.Equal(t, files[backup].Content, "1")
	})
	t.Run("a script that exits or reads stdin does not end the look", func(t *testing.T) {
		assert.DeepEqual(t,
			look(t, ProbeScript("bad", "cat; echo no >&2; exit 3")+ProbeScript("good", "echo yes # comment")).Answers,
			map[string]Answer{"bad": {Output: "no\n"}, "good": {Output: "yes\n", OK: true}})
	})
	t.Run("a program tells its version, unless it fails", func(t *testing.T) {
		good, bad := write("bin/good", "#!/bin/sh\necho Version: 3.6.17\n", 0o700), write("bin/bad",
			"#!/bin/sh\necho needs 2.3.4; exit 1\n", 0o700)
		write("bin/inert", "#!/bin/sh\n", 0o600)
		write("bin/empty", "", 0o700)
		probe := Release{
			Dir:         dir + "/bin",
			Main:        "good",
			VersionArgs: []string{"-v"},
			Others:      []string{"inert", "empty", "missing"},
		}.probe() +
			Release{
				Dir:         dir + "/bin",
				Main:        "bad",
				VersionArgs: []string{"-v"},
			}.probe()
		assert.DeepEqual(t, look(t, probe).Programs,
			map[string]compat.Version{good: compat.MustParse("3.6.17"), bad: {}})
	})
	t.Run("an answer that is cut short is an error, and not a host without files", func(t *testing.T) {
		if _, err := parseSnapshot(sh(t, dir, ProbeDirs(dir).script()), time.Now()); err == nil {
			t.Error("it was accepted")
		}
	})
}
