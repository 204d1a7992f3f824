package hub

import (
	"context"
	"errors"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/apps/karmada"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The kinds of findings and steps, besides those of the packages that plan for this one.
const (
	FindingBadCRDs     converge.FindingKind = "bad-crds"
	FindingUnusableCAs converge.FindingKind = "unusable-cas"
	FindingDataLost    converge.FindingKind = "data-lost"
	FindingPullSecret  converge.FindingKind = "pull-secret"
	FindingOneAddress  converge.FindingKind = "one-address"
	FindingFewNodes    converge.FindingKind = "few-nodes"

	StepMakeCAs            converge.StepKind = "make-cas"
	StepRenewCAs           converge.StepKind = "renew-cas"
	StepMakeRevocationList converge.StepKind = "make-revocation-list"
)

type input struct {
	hub *Hub
	Observed
}

// phases is the procedure of slipway_karmada.
var phases = []converge.Phase[input]{
	{Name: "check that it may be touched", If: blocked, Plan: reportBlocker, Stop: true},
	{Name: "check the CRDs, the version and the storage", Plan: checkPreflight},
	{Name: "check the snapshot of a restore", Plan: checkRestore},
	{Name: "make the CAs", Plan: planAuthorities, StopIf: authoritiesLost},
	{Name: "renew the CAs", If: authoritiesSettled, Plan: planRenewal},
	{Name: "issue the certificates", If: authoritiesSettled, Gate: converge.AfterEarlierWork, Plan: planCertificates},
	{Name: "make the list of revoked certificates", Gate: converge.AfterEarlierWork, Plan: planRevocationList},
	{Name: "restore etcd", If: restoring, Gate: converge.AfterEarlierWork, Plan: planRestore, Stop: true},
	{Name: "back up before an upgrade", If: upgrading, Gate: converge.BeforeLaterWork, Plan: planBackupNow},
	{Name: "install etcd", Gate: converge.AfterEarlierWork, Plan: etcd.plan},
	{Name: "install the API server", Gate: converge.AfterEarlierWork, Plan: apiServer.plan},
	{Name: "install the aggregated API server", Gate: converge.AfterEarlierWork, Plan: aggregated.plan},
	{Name: "install the CRDs and webhooks in Karmada", If: serversSettled, Plan: planBase},
	{Name: "install the controllers", Gate: converge.AfterEarlierWork, Plan: controllers.plan},
	{Name: "install the options that are on", Gate: converge.AfterEarlierWork, Plan: planOptionsOn},
	{Name: "register the options' APIs in Karmada", Gate: converge.AfterEarlierWork, Plan: optionAPIs.plan},
	{Name: "uninstall the options that are off", Gate: converge.AfterEarlierWork, Plan: planOptionsOff},
	{Name: "use Karmada", If: allSettled, Gate: converge.AfterEarlierWork, Plan: planAnswer},
	{Name: "install the backups", Gate: converge.AfterEarlierWork, Plan: planBackups},
	{Name: "run the backups that are due", Gate: converge.AfterEarlierWork, Plan: planBackupRuns},
	{Name: "delete unused certificates", Gate: converge.AfterEarlierWork, Plan: removeUnusedCertificates},
}

// destroyPhases keeps the CAs, the snapshots and the releases inside Karmada, which belong with the data.
var destroyPhases = []converge.Phase[input]{
	{Name: "check that it may be touched", If: blocked, Plan: reportBlocker, Stop: true},
	{Name: "check that it has no members", Plan: checkNoMembers},
	{Name: "uninstall the backups", Plan: planBackups},
	{Name: "uninstall the options", Plan: planOptionsOn},
	{Name: "uninstall the options that were being turned off", Plan: planOptionsOff},
	{Name: "uninstall the controllers", Plan: controllers.plan},
	{Name: "uninstall the aggregated API server", Gate: converge.AfterEarlierWork, Plan: aggregated.plan},
	{Name: "uninstall the API server", Gate: converge.AfterEarlierWork, Plan: apiServer.plan},
	{Name: "uninstall etcd", Gate: converge.AfterEarlierWork, Plan: etcd.plan},
	{Name: "delete the certificates", Gate: converge.AfterEarlierWork, Plan: removeCertificates},
}

func blocked(in input) bool { return in.Problem != "" || in.adopted.AdoptedByAnother() }

// authoritiesLost is true in a refresh or a repair that cannot use the CAs. In any other run that is a refusal.
func authoritiesLost(in input) bool {
	return !in.hub.scope.Intent.IsChange() && !authoritiesSettled(in)
}

func authoritiesSettled(in input) bool { return app.Settled(planAuthorities(in)) }

func serversSettled(in input) bool {
	return authoritiesSettled(in) && app.Settled(checkPreflight(in), planCertificates(in), planRevocationList(in)) &&
		app.Settled(etcd.plan(in), apiServer.plan(in), aggregated.plan(in))
}

func allSettled(in input) bool {
	return serversSettled(in) && app.Settled(planBase(in), controllers.plan(in))
}

// plan is that of the stage's release.
func (st stage) plan(in input) converge.Plan { return in.releases[st.name].Plan() }

func planOptionsOn(in input) converge.Plan { return planOptions(in, true) }

func planOptionsOff(in input) converge.Plan { return planOptions(in, false) }

// planOptions plans the options that are on, or those that are off. None of them depends on another.
func planOptions(in input, on bool) converge.Plan {
	var each []converge.Phase[input]
	for _, st := range optionStages {
		if st.wanted(in.hub.spec) == on {
			each = append(each, converge.Phase[input]{Name: st.name, Plan: st.plan})
		}
	}
	return converge.PlanPhases(each, in)
}

func removeUnusedCertificates(in input) converge.Plan {
	return app.RemoveUnused(in.hub.subject, in.unusedCertificates)
}

func reportBlocker(in input) converge.Plan {
	if in.Problem != "" {
		return converge.Report(in.hub.subject.Blocking(access.FindingUnreachable, in.Problem, in.Next))
	}
	return in.adopted.Plan()
}

// planBase plans the release that lives in Karmada's own API.
func planBase(in input) converge.Plan {
	h, component := in.hub, in.releases[base.name]
	switch {
	case in.inner.Problem != "":
		// A Service follows its pod a moment later.
		return h.planWait("its API does not answer: "+in.inner.Problem, "wait for its API", h.checkInnerAPI)
	case in.baseErr != nil:
		text := karmada.StableCause(in.baseErr)
		return converge.Report(
			h.subject.Blocking(access.FindingUnreachable, text, "check Karmada's API, and crds_source"),
		)
	case component.Problem == "" && !component.History.Installed() && h.scope.Intent != access.Create:
		const next = "restore a snapshot, or its volumes; or, to start empty, apply with -replace"
		return converge.Report(h.subject.Blocking(FindingDataLost, "its etcd has lost its data", next))
	}
	return component.Plan()
}

func (h *Hub) checkInnerAPI(ctx context.Context) error {
	if problem := h.innerScope().Open(ctx).Problem; problem != "" {
		return errors.New(problem)
	}
	return nil
}

func planAnswer(in input) converge.Plan {
	h := in.hub
	if in.answer.Err == nil {
		return converge.Report(in.answer.Warnings(h.subject, h.spec.URL())...)
	}
	return h.planWait(in.answer.Err.Error(), "wait until it works", func(ctx context.Context) error {
		return h.probe(ctx, in.Observed).Err
	})
}

// planWait reports what does not answer yet, and waits until the check passes.
func (h *Hub) planWait(text, name string, check func(context.Context) error) converge.Plan {
	const answerLimit = 2 * time.Minute
	step := h.subject.Step(app.StepAwaitAnswer, name, func(ctx context.Context) error {
		return converge.Await(ctx, min(answerLimit, h.spec.WaitLimit), check)
	})
	step.Next = "check that address leads to a node of the cluster, and that no firewall is in the way"
	return app.Repair(h.subject.Drift(app.FindingNoAnswer, text), step)
}
