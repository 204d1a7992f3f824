package etcdbackup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/helm/release"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

const (
	// backupLabel holds the name of the CronJob, on its Jobs and their pods.
	backupLabel = "slipway/backup"
	// settingsLabel holds the digestValue of the release, on a Job.
	settingsLabel = "slipway/settings"
	digestValue   = "digest"
)

// runs is how one member's backups have gone, with the deployed settings.
type runs struct {
	name string
	// lastSuccess is zero if there has been none.
	lastSuccess time.Time
	// failed is set if the last run that has ended has failed. FailedStep is empty if its pod has gone.
	failed     bool
	failedStep string
}

func (b *Backups) observeRuns(ctx context.Context, client *kube.Client, history release.History) ([]runs, error) {
	selector := fmt.Sprintf("%s,%s=%s", backupLabel, settingsLabel, history.Values()[digestValue])
	jobs, err := kube.List[batchv1.Job](ctx, client.BatchV1().Jobs(b.spec.Namespace).List,
		metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, fmt.Errorf("list the backups' Jobs in %s: %w", b.spec.Namespace, err)
	}
	slices.SortFunc(jobs, func(a, b batchv1.Job) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var all []runs
	for _, name := range b.spec.backupNames() {
		found := runs{name: name}
		for _, job := range jobs {
			switch {
			case job.Labels[backupLabel] != name:
			case job.Status.CompletionTime != nil:
				found = runs{name: name, lastSuccess: job.Status.CompletionTime.Time}
			case hasFailed(job):
				found.failed = true
				found.failedStep = failedStep(podOf(ctx, client, job))
			}
		}
		all = append(all, found)
	}
	return all, nil
}

func hasFailed(job batchv1.Job) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(condition batchv1.JobCondition) bool {
		return condition.Type == batchv1.JobFailed && condition.Status == corev1.ConditionTrue
	})
}

// podOf is empty if the Job has no pod, or if that cannot be read. It serves only to explain a failure.
func podOf(ctx context.Context, client *kube.Client, job batchv1.Job) corev1.Pod {
	pods, _ := client.Pods(ctx, job.Namespace, metav1.ListOptions{LabelSelector: "job-name=" + job.Name})
	if len(pods) == 0 {
		return corev1.Pod{}
	}
	return pods[0]
}

func failedStep(pod corev1.Pod) string {
	container, _ := kube.TroubledContainer(pod)
	return container.Name
}

// fault says what is wrong with a member's backups, or is empty.
func (r runs) fault(interval time.Duration, now time.Time) string {
	// Two intervals, so that a run that is merely under way is not drift.
	oldest := 2 * interval
	switch {
	case r.failedStep != "":
		const text = "the last backup failed in %s; see kubectl logs -l %s=%s -c %[1]s"
		return fmt.Sprintf(text, r.failedStep, backupLabel, r.name)
	case r.failed:
		return "the last backup failed; see the events of its Job"
	case now.Sub(r.lastSuccess) > oldest:
		return fmt.Sprintf("no backup has succeeded within %s; want one every %s", oldest, interval)
	}
	return ""
}

// PlanRuns reports a backup that has failed or is overdue, and repairs it with a real run.
// New settings have had no run, so this proves them too.
func (o Observed) PlanRuns() (plan converge.Plan) {
	var steps []converge.Step
	for _, member := range o.runs {
		if fault := member.fault(o.backups.spec.Schedule.Interval, o.at); fault != "" {
			plan.Report(o.cronJob(member.name).Drift(FindingBackup, fault))
			steps = append(steps, o.backUp(member.name))
		}
	}
	plan.Then(steps...)
	return plan
}

// PlanBackupNow runs a backup of each member whose CronJob is in place.
func (o Observed) PlanBackupNow() (plan converge.Plan) {
	plan.Then(converge.StepsFor(o.runs, func(member runs) converge.Step { return o.backUp(member.name) })...)
	return plan
}

func (o Observed) backUp(name string) converge.Step {
	return o.cronJob(name).Step(StepBackUp, "run a backup", func(ctx context.Context) error {
		return o.backups.run(ctx, o.session.Client, name)
	})
}

// run makes a Job of a CronJob, and waits for it. The CronJob owns it, and so deletes it in its turn.
func (b *Backups) run(ctx context.Context, client *kube.Client, name string) error {
	cronJob, err := client.BatchV1().CronJobs(b.spec.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	owner := metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))
	job := &batchv1.Job{ObjectMeta: cronJob.Spec.JobTemplate.ObjectMeta, Spec: cronJob.Spec.JobTemplate.Spec}
	job.GenerateName = name + "-"
	job.OwnerReferences = []metav1.OwnerReference{*owner}
	jobs := client.BatchV1().Jobs(b.spec.Namespace)
	if job, err = jobs.Create(ctx, job, metav1.CreateOptions{FieldManager: kube.FieldManager}); err != nil {
		return err
	}
	err = converge.Await(ctx, b.spec.WaitLimit, func(ctx context.Context) error {
		live, err := jobs.Get(ctx, job.Name, metav1.GetOptions{})
		switch {
		// A scheduled run may end first, and take this one's place in the CronJob's history.
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case hasFailed(*live):
			return converge.Final(errors.New("it has failed"))
		case live.Status.CompletionTime == nil:
			return errors.New("it has not ended")
		}
		return nil
	})
	if pod := podOf(ctx, client, *job); err != nil && pod.Name != "" {
		return fmt.Errorf("%w, in %s\n%s", err, cmp.Or(failedStep(pod), "its start"), client.ExplainPod(ctx, pod))
	}
	return err
}

func (o Observed) cronJob(name string) access.Subject {
	return o.backups.scope.About("CronJob " + o.backups.spec.Namespace + "/" + name)
}
