package host

import (
	"os/exec"
	"strings"
	"testing"

	"gotest.tools/v3/assert"
)

// standInManagers fail with $complaint for the first three runs whose words start with $failing.
// They note each run in the file "runs". A pause moves the clock, and takes no time.
const standInManagers Script = `
now=0
date() { echo "$now"; }
sleep() { now=$((now + $1)); }
lslocks() { echo "rpm 77 /usr/lib/sysimage/rpm/.rpm.lock"; echo "cron 5 /run/crond.pid"; }
mkdir bin; PATH=$PWD/bin:$PATH; export failing complaint
cat >bin/dnf <<'END'
#!/bin/sh
echo "${0##*/} $1" >>runs
[ "${0##*/} $1" = "$failing" ] && [ "$(grep -c "$failing" runs)" -le 3 ] || exit 0
echo "$complaint" >&2
exit 100
END
chmod +x bin/dnf
printf '#!/bin/sh\necho "ok bash"; echo "${damaged_package:+reinstreq }${damaged_package:-}"\n' >bin/dpkg-query
chmod +x bin/dpkg-query
for name in apt-get dpkg yum; do ln -s dnf "bin/$name"; done
`

// installWith returns how often the failing command ran, and what the script said.
func installWith(t *testing.T, failing, complaint string, settings Script) (runs int, said string, err error) {
	t.Helper()
	manager := strings.Replace(strings.Fields(failing)[0], "dpkg", "apt-get", 1)
	script := changeLibrary + standInManagers + Call("export", "failing="+failing, "complaint="+complaint) +
		settings + "\n" + Call("install_packages", manager, "haproxy")
	command := exec.Command("sh", "-euc", string(script))
	command.Dir = t.TempDir()
	out, err := command.CombinedOutput()
	return strings.Count(sh(t, command.Dir, "cat runs"), failing), string(out), err
}

func TestInstallPackagesWaitsForLocks(t *testing.T) {
	for _, c := range []struct{ failing, complaint string }{
		{"dpkg --configure", "dpkg: error: dpkg frontend lock was locked by another process with pid 9"},
		{"apt-get update", "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 9 (apt-get)"},
		{"apt-get install", "E: Could not get lock /var/cache/apt/archives/lock. It is held by process 9 (apt-get)"},
		{"dnf install", "metadata already locked by 9"},
		{"dnf install", "RPM: error: can't create transaction lock on /var/lib/rpm/.rpm.lock"},
		{"yum install", "Existing lock /var/run/yum.pid: another copy is running as pid 9."},
	} {
		t.Run(c.complaint, func(t *testing.T) {
			runs, said, err := installWith(t, c.failing, c.complaint, "")
			assert.NilError(t, err, said)
			assert.Equal(t, runs, 4)

			runs, said, err = installWith(t, c.failing, c.complaint, "package_wait=2")
			assert.ErrorContains(t, err, "exit status 1")
			assert.Equal(t, runs, 2)
			_, holders, _ := strings.Cut(said, "\n")
			assert.Equal(t, holders, c.complaint+"\nrpm (process 77) holds /usr/lib/sysimage/rpm/.rpm.lock\n")
		})
	}
}

func TestInstallPackagesRepeatsNoOtherFailure(t *testing.T) {
	runs, said, err := installWith(t, "apt-get install", "E: Unable to locate package haproxy", "")
	assert.ErrorContains(t, err, "exit status 1")
	assert.Equal(t, said, "apt-get failed: E: Unable to locate package haproxy\n")
	assert.Equal(t, runs, 1)

	runs, said, err = installWith(t, "apt-get update", "E: a source is not signed", "")
	assert.NilError(t, err, said)
	assert.Equal(t, runs, 1)
}

func TestInstallPackagesFirstRepairsOneThatAPowerCutHasDamaged(t *testing.T) {
	runs, said, err := installWith(t, "apt-get install", "E: any failure", "export damaged_package=libnftnl11")
	assert.ErrorContains(t, err, "exit status 1", said)
	assert.Equal(t, runs, 2)
}

func TestInstallPackagesLeavesOneThatAnotherProgramIsUnpacking(t *testing.T) {
	// The other program has finished once Slipway has got dpkg's lock a second time.
	const unpacking Script = `cat >bin/dpkg-query <<'END'
#!/bin/sh
[ "$(grep -c ^dpkg runs)" = 2 ] || echo reinstreq nginx
END`
	runs, said, err := installWith(t, "apt-get install", "E: any failure", unpacking)
	assert.ErrorContains(t, err, "exit status 1", said)
	assert.Equal(t, runs, 1)
}
