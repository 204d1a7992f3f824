package etcd

import (
	"testing"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var bootstrap = lines(stage(StepConfigure, trio...), stage(StepStart, trio...),
	stage(StepAwaitHealthy, trio...))

// creating starts from three bare hosts.
func creating(change func(*scene)) func(*scene) {
	return func(s *scene) { s.bare(trio...); s.forget(); change(s) }
}

func TestPreflight(t *testing.T) {
	h2 := func(change func(*host.Facts)) func(*scene) { return creating(func(s *scene) { s.facts("h2", change) }) }
	dir := func(found host.Dir) func(*scene) {
		return creating(func(s *scene) { s.on("h2").Dirs[s.spec.DataDir] = found })
	}
	refused := func(texts ...string) []string { return each("REFUSAL h2: %s", texts...) }
	check(t, []outcome{
		{"a host needs systemd", h2(func(f *host.Facts) { f.Systemd = false }), refused("does not run systemd"), nil},
		{"arm64 will do", h2(func(f *host.Facts) { f.Machine = "aarch64" }), nil, bootstrap},
		{
			"another architecture is named",
			h2(func(f *host.Facts) { f.Machine = "riscv64" }),
			refused("has the architecture riscv64"),
			nil,
		},
		{"a system without a known package manager is named",
			h2(func(f *host.Facts) {
				f.OS, f.OSVersion = "alpine", "3.20"
				f.Commands = []string{"ip", "ss", "flock", "gzip"}
			}),
			refused("runs alpine 3.20, which has none of apt, dnf and yum"), nil},
		{
			"a host that cannot unpack the programs is named",
			h2(func(f *host.Facts) { f.Commands = []string{"apt-get", "ip", "ss", "flock"} }),
			refused("lacks the command gzip"),
			nil,
		},
		{
			"too little memory is given in numbers",
			h2(func(f *host.Facts) { f.Memory = 256 * host.MiB }),
			refused("has 256 MiB of memory, and needs 450"),
			nil,
		},
		{
			"a full disk names the folder",
			dir(host.Dir{Free: host.MiB}),
			refused("has less than 1024 MiB free for /var/lib/etcd"),
			nil,
		},
		{"a port in use names its process",
			h2(func(f *host.Facts) {
				f.Listeners = []host.Listener{
					{Port: 22, PID: 1, Process: "sshd"},
					{Port: 2380, PID: 7, Process: "nginx"},
				}
			}),
			refused("port 2380 is in use by nginx (process 7)"), nil},
		{
			"the internal address must be the host's own",
			h2(func(f *host.Facts) { f.Addresses = nil }),
			refused("has no interface with the address 10.77.0.12"),
			nil,
		},
		{
			"a clock a minute off is named, and the others are not",
			h2(func(f *host.Facts) { f.ClockOffset = time.Minute }),
			refused("its clock is about 1m0s from the other hosts'; at most 30s is allowed"),
			nil,
		},
		{"another cluster's data is not touched", dir(host.Dir{Free: 2 * host.GiB, Entries: []string{"member"}}),
			refused("/var/lib/etcd is not empty (member), and is not this cluster's"), nil},
		{
			"nor is its data in another folder",
			creating(func(s *scene) { s.status("h2", func(st *Status) { st.OtherData = "/data/etcd" }) }),
			refused("/etc/etcd.env names /data/etcd, which holds another cluster's data"),
			nil,
		},
		{"nor is a cluster that runs on other ports", creating(func(s *scene) {
			s.on("h2").Units[store.Unit] = host.Unit{Active: "active", PID: 7}
			s.facts("h2", func(f *host.Facts) { f.Listeners = []host.Listener{{Port: 12379, PID: 7, Process: "etcd"}} })
		}), refused("the unit etcd already runs another cluster"), nil},
		{"a unit and a binary with no data behind them are named and replaced", creating(func(s *scene) {
			s.install("h2", "3.4.13")
			s.write("h2",
				host.File{Path: host.UnitPath(store.Unit), Content: "[Service]\nExecStart=/usr/local/bin/etcd\n"})
		}), lines("WARNING h2: Slipway replaces /usr/local/bin/etcd, /etc/systemd/system/etcd.service, " +
			"and keeps a copy under /var/lib/slipway/replaced"), bootstrap},
		{"one machine under two addresses is refused", creating(func(s *scene) {
			s.facts("h1", func(f *host.Facts) { f.Addresses = append(f.Addresses, s.on("h2").Facts.Addresses...) })
			s.Hosts[address("h2")] = s.on("h1")
		}), refused("10.77.0.12 is the same machine as h1 at 10.77.0.11"), nil},
		{
			"clones that share a machine ID are two machines",
			h2(func(f *host.Facts) { f.MachineID = "h1" }),
			nil,
			bootstrap,
		},
		{"all causes come at once", creating(func(s *scene) {
			s.facts("h1", func(f *host.Facts) { f.Systemd, f.Machine = false, "s390x" })
			s.cut("h3")
		}), lines("REFUSAL h1: does not run systemd", "REFUSAL h1: has the architecture s390x",
			"REFUSAL h3: is unreachable"), nil},
		{
			"a marker in a newer format is refused",
			func(s *scene) {
				s.write("h2", host.File{Path: host.RoleEtcd.MarkerPath(), Content: `{"format": 99, "id": {}}`})
			},
			refused("/var/lib/slipway/etcd.json has format 99, " +
				"and this version of Slipway reads up to 2: upgrade the provider"),
			nil,
		},
	})
}

func TestMembersAreCheckedAfterTheInstallToo(t *testing.T) {
	h2 := func(change func(*host.Facts)) func(*scene) { return func(s *scene) { s.facts("h2", change) } }
	dir := func(change func(*host.Dir)) func(*scene) {
		return func(s *scene) { edit(s.on("h2").Dirs, s.spec.DataDir, change) }
	}
	lasting := func(texts ...string) []string { return each("LASTING h2: %s", texts...) }
	const full = "has less than 256 MiB free for /var/lib/etcd: the disk is full, or nearly"
	check(t, []outcome{
		{"a full disk is named", dir(func(d *host.Dir) { d.Free = 0 }), lasting(full), nil},
		{"less room than an install needs will do", dir(func(d *host.Dir) { d.Free = 300 * host.MiB }), nil, nil},
		{
			"a small disk needs room for one more log file",
			dir(func(d *host.Dir) { d.Size, d.Free = 300*host.MiB, 60*host.MiB }),
			lasting("has less than 64 MiB free for /var/lib/etcd: the disk is full, or nearly"),
			nil,
		},
		{"a disk that could not be read is not full", dir(func(d *host.Dir) { d.Size, d.Free = 0, 0 }), nil, nil},
		{
			"a disk without inodes is named",
			dir(func(d *host.Dir) { d.Inodes, d.FreeInodes = 10, 0 }),
			lasting("the disk is out of inodes, or nearly, at /var/lib/etcd"),
			nil,
		},
		{
			"a read-only disk is named",
			dir(func(d *host.Dir) { d.ReadOnly = true }),
			lasting("the disk is read-only at /var/lib/etcd"),
			nil,
		},
		{
			"data in memory is a warning",
			func(s *scene) { s.status("h2", func(st *Status) { st.InMemory = true }) },
			lines("WARNING h2: /var/lib/etcd is in memory, and a boot would empty it"),
			nil,
		},
		{
			"memory that was taken away is named",
			h2(func(f *host.Facts) { f.Memory = 256 * host.MiB }),
			lasting("has 256 MiB of memory, and needs 450"),
			nil,
		},
		{
			"limits are wider than before an install",
			h2(func(f *host.Facts) { f.Memory, f.ClockOffset = 440*host.MiB, 45*time.Second }),
			nil,
			nil,
		},
		{
			"a clock that has drifted is named",
			h2(func(f *host.Facts) { f.ClockOffset = -time.Hour }),
			lasting("its clock is more than 1m0s from the other hosts'"),
			nil,
		},
		{"clocks that agree, and differ from Terraform's, are one line", func(s *scene) {
			for _, name := range trio {
				s.facts(name, func(f *host.Facts) { f.ClockOffset = time.Hour })
			}
		}, lines("LASTING prod: its hosts' clocks are more than 30m0s from that of the machine that runs Terraform"),
			nil},
		{"a port that another program has taken is named, without its process ID", func(s *scene) {
			s.facts("h2", func(f *host.Facts) { f.Listeners = []host.Listener{{Port: 2380, PID: 7, Process: "nginx"}} })
		}, lasting("port 2380 is in use by nginx; want it free for etcd"), nil},
		{"a full disk does not hold back the repair of another member", func(s *scene) {
			dir(func(d *host.Dir) { d.Free = 0 })(s)
			s.stop("h1")
		}, lines("h1: etcd is not running; want it running", "LASTING h2: "+full),
			lines(stage(StepStart, "h1"), stage(StepAwaitHealthy, "h1"))},
	})
}
