package etcd

import (
	"context"

	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

// The kinds of steps. Each value is also the step's name in the progress log.
const (
	StepConfigure      converge.StepKind = "configure etcd"
	StepStart          converge.StepKind = "start etcd"
	StepAwaitHealthy   converge.StepKind = "wait for etcd"
	StepRestart        converge.StepKind = "restart etcd"
	StepSnapshot       converge.StepKind = "save a snapshot"
	StepJoin           converge.StepKind = "join etcd as a learner"
	StepRemoveMember   converge.StepKind = "remove from etcd's member list"
	StepRemoveLearner  converge.StepKind = "remove the learner"
	StepUninstall      converge.StepKind = "remove etcd and move its data aside"
	StepDeleteCopy     converge.StepKind = "remove etcd and delete its spare copy of the data"
	StepCompact        converge.StepKind = "compact etcd's history"
	StepDefragment     converge.StepKind = "defragment etcd"
	StepDisarm         converge.StepKind = "disarm the alarm"
	StepBackUp         converge.StepKind = "back etcd up"
	StepPrepareSealing converge.StepKind = "prepare to seal snapshots"
	StepSetRenewal     converge.StepKind = "set up the renewal of certificates"
	StepChangeCA       converge.StepKind = "renew the CA"
	StepRemoveBackup   converge.StepKind = "remove the backup timer"

	StepUnpack                converge.StepKind = "unpack the snapshot"
	StepSnapshotBeforeRestore converge.StepKind = "save a snapshot of the present data"
	StepStopAPIServers        converge.StepKind = "stop the API servers"
	StepStop                  converge.StepKind = "stop etcd"
	StepReplaceData           converge.StepKind = "move the data aside and put the snapshot in place"
	StepUndoRestore           converge.StepKind = "undo the restore"
)

// The kinds of findings.
const (
	UnfitHost          converge.FindingKind = "unfit host"
	NoForwarding       converge.FindingKind = "no forwarding"
	UnreadMember       converge.FindingKind = "unread member"
	IgnoredVariable    converge.FindingKind = "ignored variable"
	MissingData        converge.FindingKind = "missing data"
	OtherCluster       converge.FindingKind = "other cluster"
	UnreachableVersion converge.FindingKind = "unreachable version"
	CAProblem          converge.FindingKind = "CA problem"
	Rotation           converge.FindingKind = "rotation"
	HostDrift          converge.FindingKind = "host drift"
	UnhealthyMember    converge.FindingKind = "unhealthy member"
	MustRejoin         converge.FindingKind = "must rejoin"
	FormerMember       converge.FindingKind = "former member"
	UndeclaredMember   converge.FindingKind = "undeclared member"
	LeftoverLearner    converge.FindingKind = "leftover learner"
	LeavingData        converge.FindingKind = "leaving data"
	QuorumAtRisk       converge.FindingKind = "quorum at risk"
	InUse              converge.FindingKind = "in use"
	Alarm              converge.FindingKind = "alarm"
	Fragmented         converge.FindingKind = "fragmented"
	BackupDrift        converge.FindingKind = "backup drift"
	CannotRestore      converge.FindingKind = "cannot restore"
	SnapshotContents   converge.FindingKind = "snapshot contents"
	UnfinishedRestore  converge.FindingKind = "unfinished restore"
)

func newStep(kind converge.StepKind, subject string, do func(context.Context) error) converge.Step {
	return converge.Step{Kind: kind, Subject: subject, Name: string(kind), Do: do}
}

// disruptive marks a step as one that takes a member down.
func disruptive(step converge.Step) converge.Step {
	step.Disruptive = true
	return step
}

// withAdvice adds to a step what to try if it fails.
func withAdvice(next string, step converge.Step) converge.Step {
	step.Next = next
	return step
}

func drift(kind converge.FindingKind, subject, text string) converge.Finding {
	return converge.Finding{Kind: kind, Subject: subject, Text: text}
}

func warning(kind converge.FindingKind, subject, text, next string) converge.Finding {
	return converge.Finding{Kind: kind, Severity: converge.Warning, Subject: subject, Text: text, Next: next}
}

func refusal(kind converge.FindingKind, subject, text, next string) converge.Finding {
	return converge.Finding{Kind: kind, Severity: converge.Refusal, Subject: subject, Text: text, Next: next}
}

// blocker is a finding that no step can remove. It fails only an apply that has a change to make.
func (d *diff) blocker(kind converge.FindingKind, subject, text, next string) *converge.Finding {
	return &converge.Finding{Kind: kind, Severity: d.BlockingSeverity(), Subject: subject, Text: text, Next: next}
}
