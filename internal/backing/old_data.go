package backing

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/host"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// OldDataCheck keeps an installation that is about to generate its keys from starting on the data of an earlier one.
type OldDataCheck struct {
	Site access.Scope
	// Subject stands before each finding. Secret names the Secret that would hold the old data's keys.
	Subject, Namespace, Secret string
	Spec                       Spec
	Volumes                    []Volume
	WaitLimit                  time.Duration

	// probed is set once pods have found every folder unused.
	probed bool
}

// Observe refuses the old data that it can see: bound claims, and folders on hosts that SSH reaches.
// A folder on any other node takes a pod, which a plan may not make, so for those it returns a step.
func (c *OldDataCheck) Observe(ctx context.Context, client *kube.Client) (converge.Plan, error) {
	var plan converge.Plan
	if c.Spec.ReuseData {
		return plan, nil
	}
	if len(c.Spec.Nodes) == 0 {
		return c.observeClaims(ctx, client)
	}
	var unseen []Volume
	for _, volume := range c.Volumes {
		used, known := c.readOverSSH(ctx, volume)
		if used {
			plan.Report(c.folderRefusal(volume))
		}
		if !known {
			unseen = append(unseen, volume)
		}
	}
	if unseen != nil && !c.probed {
		plan.Then(converge.Step{
			Subject: c.Subject, Name: "look for old data",
			Do: func(ctx context.Context) error { return c.probe(ctx, client, unseen) },
		})
	}
	return plan, context.Cause(ctx)
}

func (c *OldDataCheck) observeClaims(ctx context.Context, client *kube.Client) (converge.Plan, error) {
	var plan converge.Plan
	claims, err := client.Claims(ctx, c.Namespace)
	if err != nil {
		return plan, fmt.Errorf("look for old claims in %s: %w", c.Namespace, err)
	}
	for _, claim := range claims {
		wanted := slices.ContainsFunc(c.Volumes, func(volume Volume) bool { return volume.Claim == claim.Name })
		if wanted && claim.Status.Phase != corev1.ClaimPending {
			plan.Report(c.refusal("the claim "+c.Namespace+"/"+claim.Name, "delete the claim"))
		}
	}
	return plan, nil
}

// listFolder prints "used" if its folder has any entry but lost+found, which a freshly mounted disk has too.
const listFolder host.Script = `list_folder() {
	[ -d "$1" ] || return 0
	entries=$(ls -A "$1") || return 1
	case "$entries" in "" | lost+found) ;; *) echo used ;; esac
}
`

// readOverSSH knows only about the control-plane hosts of a ref, and only while they answer.
func (c *OldDataCheck) readOverSSH(ctx context.Context, volume Volume) (used, known bool) {
	if c.Site.Ref == nil {
		return false, false
	}
	for _, server := range c.Site.Ref.Servers {
		if server.Name == volume.Node {
			out, err := c.Site.Connector.Host(server).Run(ctx, listFolder+host.Call("list_folder", volume.Folder))
			return strings.TrimSpace(out) == "used", err == nil
		}
	}
	return false, false
}

func (c *OldDataCheck) probe(ctx context.Context, client *kube.Client, volumes []Volume) error {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	used := make([]bool, len(volumes))
	err = converge.Each(0, volumes, func(i int, volume Volume) (err error) {
		node := slices.IndexFunc(nodes, func(node corev1.Node) bool {
			return node.Labels[corev1.LabelHostname] == volume.Node
		})
		if node < 0 {
			return fmt.Errorf("the node %s is gone", volume.Node)
		}
		probe := folderProbe{client: client, node: nodes[node].Name, path: volume.evidence, image: c.Spec.Image}
		used[i], err = probe.exists(ctx, c.WaitLimit)
		if err != nil {
			return fmt.Errorf("cannot tell whether %s on %s holds data: %w", volume.Folder, volume.Node, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	var refusals []converge.Finding
	for i, volume := range volumes {
		if used[i] {
			refusals = append(refusals, c.folderRefusal(volume))
		}
	}
	if refusals != nil {
		return &converge.RefusedError{Findings: refusals}
	}
	c.probed = true
	return nil
}

func (c *OldDataCheck) folderRefusal(volume Volume) converge.Finding {
	return c.refusal("the folder "+volume.Folder+" on "+volume.Node, "move the folder away")
}

func (c *OldDataCheck) refusal(place, giveUp string) converge.Finding {
	return converge.Finding{
		Subject: c.Subject, Severity: converge.Refusal,
		Text: fmt.Sprintf("%s holds the data of an earlier installation, whose Secret %s/%s is gone",
			place, c.Namespace, c.Secret),
		Next: "restore that Secret; or " + giveUp + ", to start empty; " +
			"or set reuse_data = true in storage, to run the old data under new keys",
	}
}
