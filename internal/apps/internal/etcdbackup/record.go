package etcdbackup

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/kube"
)

// Format is the version of the ConfigMap that records restores.
const Format = 1

// The keys of that ConfigMap.
const (
	formatKey    = "format"
	doneKey      = "done"
	switchingKey = "switching"
)

// record is what is known of an etcd's restores. Its ConfigMap is kept with the data.
type record struct {
	// done has the ID of each finished restore.
	done []string
	// switching is the ID of one that has unpacked its snapshot on every member, and may have begun to put it in place.
	switching string
	// resourceVersion is empty while there is no ConfigMap.
	resourceVersion string
}

func (s Spec) recordName() string { return s.Name + "-restores" }

func (b *Backups) readRecord(ctx context.Context, client *kube.Client) (record, error) {
	title := "ConfigMap " + b.spec.Namespace + "/" + b.spec.recordName()
	live, err := client.CoreV1().ConfigMaps(b.spec.Namespace).Get(ctx, b.spec.recordName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return record{}, nil
	}
	if err != nil {
		return record{}, fmt.Errorf("read %s: %w", title, err)
	}
	if format := live.Data[formatKey]; format != strconv.Itoa(Format) {
		const text = "%s has format %q, and this provider knows only %d; upgrade the provider"
		return record{}, fmt.Errorf(text, title, format, Format)
	}
	return record{
		done:            strings.Fields(live.Data[doneKey]),
		switching:       live.Data[switchingKey],
		resourceVersion: live.ResourceVersion,
	}, nil
}

// writeRecord fails if another run has written the record since it was read.
func (b *Backups) writeRecord(ctx context.Context, client *kube.Client, r record) (err error) {
	wanted := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: b.spec.recordName(), ResourceVersion: r.resourceVersion},
		Data: map[string]string{
			formatKey: strconv.Itoa(Format), doneKey: strings.Join(r.done, "\n"), switchingKey: r.switching,
		},
	}
	configMaps := client.CoreV1().ConfigMaps(b.spec.Namespace)
	if r.resourceVersion == "" {
		_, err = configMaps.Create(ctx, wanted, metav1.CreateOptions{FieldManager: kube.FieldManager})
	} else {
		_, err = configMaps.Update(ctx, wanted, metav1.UpdateOptions{FieldManager: kube.FieldManager})
	}
	return err
}
