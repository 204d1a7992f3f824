package kubecube

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/app"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
)

const (
	// freshFor is three of warden's heartbeats.
	freshFor = 10 * time.Second
	// settleLimit is how long a warden that runs may take to be heard.
	settleLimit = 90 * time.Second
)

// isFresh reports whether a heartbeat is recent by this machine's clock.
func isFresh(heartbeat time.Time) bool { return time.Since(heartbeat).Abs() < freshFor }

// heartbeatWatch judges a heartbeat over several polls.
type heartbeatWatch struct {
	previous *time.Time
	movedAt  time.Time
}

// alive wants a heartbeat that is fresh by this machine's clock.
// Since the clocks may differ, one that it has lately seen move will do too.
func (w *heartbeatWatch) alive(heartbeat time.Time) bool {
	if w.previous != nil && heartbeat.After(*w.previous) {
		w.movedAt = time.Now()
	}
	w.previous = &heartbeat
	return isFresh(heartbeat) || isFresh(w.movedAt)
}

// heartbeatCheck returns a check for polling.
func (k *KubeCube) heartbeatCheck(o Observed) func(context.Context) error {
	var watch heartbeatWatch
	return func(ctx context.Context) error {
		c, err := k.readRegistration(ctx, o)
		switch {
		case err != nil:
			return err
		case c == nil:
			return errors.New("warden has not registered it with the pivot")
		case c.Status.State != "normal":
			return fmt.Errorf("its state on the pivot is %q", c.Status.State)
		case !watch.alive(c.Status.Heartbeat.Time):
			return errors.New("its state is normal, but warden's heartbeat has stopped")
		}
		return nil
	}
}

// heartbeatLadder restarts what sends and hears heartbeats, until the check passes.
func (k *KubeCube) heartbeatLadder(o Observed, check func(context.Context) error) app.Ladder {
	client := o.local.Client
	remedies := []app.Remedy{app.Restart(client, Namespace, warden)}
	if k.pivot == nil {
		// It is what hears every heartbeat.
		remedies = append(remedies, app.Restart(client, Namespace, "kubecube"))
	}
	return app.Ladder{
		Check:    check,
		Remedies: func(error) []app.Remedy { return remedies },
		Explain:  func(ctx context.Context) string { return client.ExplainDeployment(ctx, Namespace, warden) },
		Limit:    min(settleLimit, k.spec.WaitLimit),
	}
}

func planHeartbeat(in input) (plan converge.Plan) {
	if in.noHeartbeat == nil {
		return plan
	}
	k := in.k
	ladder := k.heartbeatLadder(in.Observed, k.heartbeatCheck(in.Observed))
	step := ladder.Step(k.subject, k.scope.Intent, "wait for a heartbeat", in.noHeartbeat)
	next := "check that the cluster reaches port 30443 of " + k.spec.Address + ", and the pivot its API"
	return app.Repair(k.subject.Finding(converge.Repairable, FindingNoHeartbeat, in.noHeartbeat.Error(), next), step)
}

// proveHeartbeat waits for a later heartbeat than the last observation's.
// That one counts as fresh for a while, even if the pod that sent or heard it has been replaced.
func (k *KubeCube) proveHeartbeat(ctx context.Context, last Observed) error {
	isLater := func(ctx context.Context) error {
		c, err := k.readRegistration(ctx, last)
		if err == nil && (c == nil || !c.Status.Heartbeat.After(last.registration.Status.Heartbeat.Time)) {
			return errors.New("the pivot has had no heartbeat from warden since the change")
		}
		return err
	}
	if err := k.heartbeatLadder(last, isLater).Climb(ctx); err != nil || k.pivot != nil {
		return err
	}
	return awaitWardens(ctx, last.pivot.API, k.began)
}
