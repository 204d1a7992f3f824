package etcdchart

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
	Scope access.Scope
	// Subject stands before each finding. Secret names the Secret that would hold the old data's keys.
	Subject, Namespace, Secret string
	Spec                       Spec
	Volumes                    []Volume
	WaitLimit                  time.Duration
}

// OldData is what has been seen of an earlier installation. Its zero value plans nothing.
type OldData struct {
	check  OldDataCheck
	client *kube.Client
	// boundClaims and usedFolders hold data. Nothing is known of unseenFolders.
	boundClaims                []string
	usedFolders, unseenFolders []Volume
}

// Observe looks for bound claims, and for folders on the hosts that SSH reaches.
func (c OldDataCheck) Observe(ctx context.Context, client *kube.Client) (OldData, error) {
	o := OldData{check: c, client: client}
	if c.Spec.ReuseData {
		return o, nil
	}
	if len(c.Spec.Nodes) == 0 {
		var err error
		o.boundClaims, err = c.boundClaims(ctx, client)
		return o, err
	}
	for _, volume := range c.Volumes {
		used, known := c.readOverSSH(ctx, volume)
		if used {
			o.usedFolders = append(o.usedFolders, volume)
		}
		if !known {
			o.unseenFolders = append(o.unseenFolders, volume)
		}
	}
	return o, context.Cause(ctx)
}

// Plan refuses the old data that has been seen. To see any other folder takes a pod, which a plan may not make.
// So there is a step for those, and the step that generates the keys must follow it with no observation in between.
func (o OldData) Plan() (plan converge.Plan) {
	c := o.check
	for _, claim := range o.boundClaims {
		plan.Report(c.refusal("the claim "+c.Namespace+"/"+claim, "delete the claim"))
	}
	for _, volume := range o.usedFolders {
		plan.Report(c.folderRefusal(volume))
	}
	if o.unseenFolders != nil {
		plan.Then(c.Scope.About(c.Subject).Step(StepProbeFolders, "look for old data", func(ctx context.Context) error {
			return c.probe(ctx, o.client, o.unseenFolders)
		}))
	}
	return plan
}

func (c OldDataCheck) boundClaims(ctx context.Context, client *kube.Client) (names []string, err error) {
	claims, err := client.Claims(ctx, c.Namespace)
	if err != nil {
		return nil, fmt.Errorf("look for old claims in %s: %w", c.Namespace, err)
	}
	for _, claim := range claims {
		wanted := slices.ContainsFunc(c.Volumes, func(volume Volume) bool { return volume.Claim == claim.Name })
		if wanted && claim.Status.Phase != corev1.ClaimPending {
			names = append(names, claim.Name)
		}
	}
	return names, nil
}

// listFolder prints "used" if its folder has any entry but lost+found, which a freshly mounted disk has too.
const listFolder host.Script = `list_folder() {
	[ -d "$1" ] || return 0
	entries=$(ls -A "$1") || return 1
	case "$entries" in "" | lost+found) ;; *) echo used ;; esac
}
`

// readOverSSH reports whether a folder holds data. That is known only for a ref's control-plane hosts that answer.
func (c OldDataCheck) readOverSSH(ctx context.Context, volume Volume) (used, known bool) {
	if c.Scope.Ref == nil {
		return false, false
	}
	for _, server := range c.Scope.Ref.Servers {
		if server.Name == volume.Node {
			out, err := c.Scope.Connector.Host(server).Run(ctx, listFolder+host.Call("list_folder", volume.Folder))
			return strings.TrimSpace(out) == "used", err == nil
		}
	}
	return false, false
}

func (c OldDataCheck) probe(ctx context.Context, client *kube.Client, volumes []Volume) error {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return err
	}
	used := make([]bool, len(volumes))
	err = converge.Each(0, volumes, func(i int, volume Volume) (err error) {
		node := indexOfNode(nodes, volume.Node)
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
	return nil
}

func (c OldDataCheck) folderRefusal(volume Volume) converge.Finding {
	return c.refusal("the folder "+volume.Folder+" on "+volume.Node, "move the folder away")
}

func (c OldDataCheck) refusal(place, giveUp string) converge.Finding {
	const format = "%s holds the data of an earlier installation, whose Secret %s/%s is gone"
	text := fmt.Sprintf(format, place, c.Namespace, c.Secret)
	next := "restore that Secret; or " + giveUp + ", to start empty; " +
		"or set reuse_data = true in storage, to run the old data under new keys"
	return c.Scope.About(c.Subject).Refusal(FindingOldData, text, next)
}
