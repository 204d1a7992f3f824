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
			h2(func(f *host.Facts) { f.OS, f.OSVersion, f.Commands = "alpine", "3.20", []string{"ip", "ss", "flock"} }),
			refused("runs alpine 3.20, which has none of apt, dnf and yum"), nil},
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
			"a member that is installed is not judged again",
			func(s *scene) { s.facts("h2", func(f *host.Facts) { f.Memory, f.ClockOffset = host.MiB, time.Minute }) },
			nil,
			nil,
		},
		{
			"a marker in a newer format is refused",
			func(s *scene) {
				s.write("h2", host.File{Path: host.RoleEtcd.MarkerPath(), Content: `{"format": 99, "id": {}}`})
			},
			refused("/var/lib/slipway/etcd.json has format 99, " +
				"and this version of Slipway reads up to 1: upgrade the provider"),
			nil,
		},
	})
}
