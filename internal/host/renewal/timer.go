// Package renewal keeps the timer with which a host renews its own certificates while nobody applies.
//
// The host signs each certificate again for the key that it has, with the CA that it holds.
// Each role adds the script that says which certificates those are, and how its hosts take turns.
package renewal

import (
	"embed"
	"strings"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

var (
	//go:embed templates
	templateFiles embed.FS
	templates     = host.NewTemplates(templateFiles)
)

// Timer is that of one role on a host.
type Timer struct {
	// Name is the end of the units' names.
	Name string
	// Script follows the functions of library.sh. It is empty where no timer is wanted.
	Script string
}

// Unit names the service, without its suffix.
func (t Timer) Unit() string { return "slipway-renew-" + t.Name }

func (t Timer) timerUnit() string   { return t.Unit() + ".timer" }
func (t Timer) timerPath() string   { return "/etc/systemd/system/" + t.timerUnit() }
func (t Timer) scriptPath() string  { return "/etc/slipway/renew-" + t.Name + ".sh" }
func (t Timer) failurePath() string { return "/var/lib/slipway/renew-" + t.Name + ".failed" }

func (t Timer) files() []host.File {
	paths := struct{ Script, Failure string }{t.scriptPath(), t.failurePath()}
	return []host.File{
		{Path: t.scriptPath(), Content: host.Render(templates, "library.sh", paths) + t.Script, Mode: host.Private},
		{Path: host.UnitPath(t.Unit()), Content: host.Render(templates, "renew.service", paths), Mode: host.Public},
		{Path: t.timerPath(), Content: host.Render(templates, "renew.timer", paths), Mode: host.Public},
	}
}

// Probe reads all that Compare needs.
func (t Timer) Probe() host.Probe {
	const script = `if command -v openssl >/dev/null; then echo openssl; fi
if [ -e "/etc/systemd/system/timers.target.wants/$1" ] && systemctl is-active -q "$1"; then echo scheduled; fi`
	return host.Service{Files: t.files()}.Probe() + host.ProbeFiles(t.failurePath()) +
		host.ProbeScript(t.Unit(), host.Call("set", "--", t.timerUnit())+script)
}

// Compare says how the host's timer differs from the wanted one. InstallOpenSSL is a script that does that.
func (t Timer) Compare(seen host.Snapshot, installOpenSSL host.Script) host.Repair {
	var repair host.Repair
	if t.Script == "" {
		if _, exists := seen.Files[t.timerPath()]; exists {
			repair.Add(t.timerUnit()+" exists; want no renewal by the host", t.Remove())
		}
		return repair
	}
	answer := seen.Answers[t.Unit()].Output
	if !strings.Contains(answer, "openssl") {
		repair.Add("lacks openssl, with which it renews its certificates", installOpenSSL)
	}
	var write host.Script
	var problems []string
	for _, file := range t.files() {
		if problem := file.Problem(seen); problem != "" {
			write, problems = write+host.Put(file), append(problems, problem)
		}
	}
	activate := host.Call("systemctl", "enable", "-q", t.timerUnit()) + host.StartUnit(t.timerUnit())
	switch {
	case problems != nil:
		repair.Add(problems[0], write+host.Call("systemctl", "daemon-reload")+activate)
	case !strings.Contains(answer, "scheduled"):
		repair.Add(t.timerUnit()+" is stopped or disabled; want it running", activate)
	}
	return repair
}

// Failures reports a last run that has failed. Only a run that works ends that, and none can while an apply is at work.
func (t Timer) Failures(name string, seen host.Snapshot) []converge.Finding {
	if _, failed := seen.Files[t.failurePath()]; !failed || t.Script == "" {
		return nil
	}
	return []converge.Finding{{
		Subject: name, Severity: converge.Unrepairable, Text: "its last renewal of certificates failed",
		Next: "see journalctl -u " + t.Unit() + ", and then start that unit again",
	}}
}

// Remove is a script that removes the timer, if the host has it.
func (t Timer) Remove() host.Script {
	return "if [ -e " + host.Script(t.timerPath()) + " ]; then\n" +
		host.Call("systemctl", "disable", "-q", "--no-reload", t.timerUnit()) + host.Call("stop_unit", t.timerUnit()) +
		host.Call("remove_unit", t.Unit()) + host.Call("rm", "-f", t.timerPath()) +
		host.Call("systemctl", "daemon-reload") + "fi\n" + host.Call("rm", "-f", t.scriptPath(), t.failurePath())
}
