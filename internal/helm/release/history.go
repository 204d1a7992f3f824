package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	helm "helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/terraform-provider-slipway/internal/access"
	"github.com/slipway/terraform-provider-slipway/internal/helm/chart"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Format is the version of Slipway's labels on Helm's records.
const Format = 1

// Helm copies labels to the next revision, whoever makes that.
// So revisionLabel tells whether the others speak of this one.
const (
	formatLabel   = "slipway/format"
	revisionLabel = "slipway/revision"
	settingsLabel = "slipway/settings"
	// chartRevisionLabel holds Spec.ChartRevision. A record without it counts as revision 1.
	chartRevisionLabel = "slipway/chart-revision"
)

// History is a release's revisions, oldest first.
type History []*helm.Release

func records(client *kube.Client, namespace string) *storage.Storage {
	return storage.Init(driver.NewSecrets(client.CoreV1().Secrets(namespace)))
}

// ReadHistory reads a release's records. It is empty only when the API has said that there is none.
func ReadHistory(client *kube.Client, namespace, name string) (History, error) {
	history, err := records(client, namespace).History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	if err == nil && len(history) == 0 {
		err = errors.New("none of its records can be decoded")
	}
	slices.SortFunc(history, func(a, b *helm.Release) int { return a.Version - b.Version })
	return history, err
}

// last is nil for a release that has no record.
func (h History) last() *helm.Release {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// Installed is false for a release that was never made, or was uninstalled with its history kept.
func (h History) Installed() bool { return len(h) > 0 && h.status() != helm.StatusUninstalled }

// Owner is the owner ID of the state that has finished making or adopting the release, or empty.
func (h History) Owner() string {
	if !h.Installed() {
		return ""
	}
	return h.last().Labels[access.OwnerLabel]
}

// Serving reports whether the release is installed, and no uninstall has begun.
func (h History) Serving() bool { return h.Installed() && h.status() != helm.StatusUninstalling }

// Values are all values of the last revision, the secret ones too. They are nil if the release is not installed.
func (h History) Values() chart.Values {
	if !h.Installed() {
		return nil
	}
	return h.last().Config
}

// ChartFile returns a file of the last revision's chart, or nil.
func (h History) ChartFile(name string) []byte {
	if !h.Installed() || h.last().Chart == nil {
		return nil
	}
	for _, file := range h.last().Chart.Files {
		if file.Name == name {
			return file.Data
		}
	}
	return nil
}

func (h History) chartRevision() int {
	recorded, _ := strconv.Atoi(h.last().Labels[chartRevisionLabel])
	return max(recorded, 1)
}

func (h History) deployed() bool { return h.Installed() && h.status() == helm.StatusDeployed }

func (h History) status() helm.Status { return h.last().Info.Status }

// madeBySlipway reports whether Slipway made or adopted the last revision.
func (h History) madeBySlipway() bool {
	return h.last().Labels[revisionLabel] == strconv.Itoa(h.last().Version)
}

// NextRevision is the number that a new revision would get.
func (h History) NextRevision() int {
	if len(h) == 0 {
		return 1
	}
	return h.last().Version + 1
}

// sinceDeployed returns the revisions since the last that was deployed, each of which may have changed some objects.
func (h History) sinceDeployed() History {
	i := len(h)
	for i > 0 && (h[i-1].Info.Status == helm.StatusFailed || h[i-1].Info.Status.IsPending()) {
		i--
	}
	return h[i:]
}

// inEffect returns the revisions whose objects may be in the cluster.
func (h History) inEffect() History {
	return slices.DeleteFunc(slices.Clone(h), func(revision *helm.Release) bool {
		return revision.Info.Status == helm.StatusSuperseded || revision.Info.Status == helm.StatusUninstalled
	})
}

// checkDiscovered fails when some of the release's objects cannot be looked for.
// An uninstall or an upgrade would pass over them, and then forget them.
func (h History) checkDiscovered(catalog kube.Catalog) error {
	for _, revision := range h.inEffect() {
		objects, _ := kube.Objects([]byte(revision.Manifest)) // Helm reports a damaged record itself.
		for _, object := range objects {
			if err := catalog.CheckDiscovered(object); err != nil {
				return fmt.Errorf("%s cannot be read: %w", kube.Title(object), err)
			}
		}
	}
	return nil
}

// upgradable reports whether an install has ever succeeded.
// Until then a second attempt is an install too, so that it runs the install's hooks again.
func (h History) upgradable() bool {
	return h.Installed() && slices.ContainsFunc(h, func(r *helm.Release) bool {
		// A failed rollback leaves none deployed. A second install supersedes one that never was.
		return r.Info.Status == helm.StatusDeployed ||
			r.Info.Status == helm.StatusSuperseded && r.Info.Description != "superseded by new release"
	})
}

// labels are those of the record of a revision.
func (s Spec) labels(revision int) map[string]string {
	labels := map[string]string{
		formatLabel:   strconv.Itoa(Format),
		revisionLabel: strconv.Itoa(revision),
		settingsLabel: s.digest(),
	}
	if s.ChartRevision > 0 {
		labels[chartRevisionLabel] = strconv.Itoa(s.ChartRevision)
	}
	return labels
}

func relabel(ctx context.Context, client *kube.Client, revision *helm.Release, labels map[string]string) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, revision.Name, revision.Version)
	secrets := client.CoreV1().Secrets(revision.Namespace)
	_, err = secrets.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
