package etcd

import (
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/host/renewal"
)

// renewalTimer has a member renew its own certificates.
func (s Spec) renewalTimer() renewal.Timer {
	timer := renewal.Timer{Name: store.Unit}
	if s.AutoRenew {
		timer.Script = host.Render(templates, "renew.sh", struct{ Member, Client, CA, CAKey, Ctl, Lock string }{
			Member: memberPath, Client: store.ClientPath, CA: store.CAPath, CAKey: store.CAKeyPath,
			Ctl: store.EtcdctlCommand(s.ClientPort), Lock: store.KeyPrefix + "renewal",
		})
	}
	return timer
}

// repairRenewalTimers keeps that timer on each member, or removes it.
func repairRenewalTimers(d *diff) (plan converge.Plan) {
	var steps []converge.Step
	for _, m := range d.where(func(m *member) bool { return m.stays() && m.owned }) {
		timer := d.spec.renewalTimer()
		plan.Report(timer.Failures(m.Name, m.Snapshot)...)
		repair := timer.Compare(m.Snapshot, m.installScript("openssl"))
		if !repair.Needed() {
			continue
		}
		if _, isInstalled := m.Files[store.EnvPath]; isInstalled {
			plan.Report(repair.Findings(m.Name)...)
		}
		step := m.repairStep(StepSetRenewal, repair)
		steps = append(steps, withAdvice("install openssl yourself, or set auto_renew = false", step))
	}
	plan.Then(steps...)
	return converge.WithKind(HostDrift, plan)
}

func (m *member) installScript(name string) host.Script {
	return host.Call("install_packages", m.Facts.PackageManager(), name)
}
