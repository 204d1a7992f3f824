package etcdbackup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/terraform-provider-slipway/internal/apps/internal/etcdchart"
	"github.com/slipway/terraform-provider-slipway/internal/converge"
	"github.com/slipway/terraform-provider-slipway/internal/kube"
	"github.com/slipway/terraform-provider-slipway/internal/snapshot"
)

// The scripts of a restore. Each runs in /data, where etcd's own folder is called etcd.
const (
	// readScript takes a snapshot's name.
	readScript = `if [ ! -f "./$1" ]; then
	echo "there is no such file; the claim has: $(ls | tail -n 10 | tr '\n' ' ')" >&2
	exit 1
fi
cat "./$1"`

	// receiveScript takes a snapshot's size and its SHA-256.
	// The file and what is unpacked from it need room, and so do two WAL files of 64 MiB, for each of the two etcds.
	receiveScript = `umask 077
rm -rf slipway-restore.id slipway-restore slipway-restore.db
needed=$((2 * $1 / 1048576 + 256))
if [ $(($(stat -f -c '%S * %a' .) / 1048576)) -lt "$needed" ]; then
	echo "it needs $needed MiB free, to unpack the snapshot beside the present data" >&2
	exit 1
fi
cat >slipway-restore.db
if [ "$(sha256sum <slipway-restore.db | cut -c 1-64)" != "$2" ]; then
	echo "the snapshot did not arrive whole" >&2
	exit 1
fi`

	// settleScript takes the restore's ID, and writes down that this volume has its data.
	settleScript  = `rm slipway-restore.db; sync; echo "$1" >slipway-restore.id; sync`
	discardScript = "rm -rf slipway-restore.id slipway-restore slipway-restore.db"

	// checkUnpackedScript takes the restore's ID. A volume that was emptied would otherwise pass for one that is done.
	checkUnpackedScript = `if ! grep -qsxF "$1" slipway-restore.id; then
	echo "it has lost the unpacked snapshot; restore again, with a new id" >&2
	exit 1
fi`

	// switchScript takes the restore's ID, and moves the data aside for what is unpacked. It can be run again.
	switchScript = `[ -d slipway-restore ] || exit 0
[ ! -e etcd ] || mv etcd "before-$1-$(date -u +%Y%m%dT%H%M%SZ)"
mv slipway-restore etcd
sync`
)

func shell(script string, arguments ...string) kube.Command {
	args := append([]string{"sh", "-euc", "cd /data\n" + script, "sh"}, arguments...)
	return kube.Command{Container: shellContainer, Args: args}
}

// readSnapshot copies a snapshot from a claim to this machine, and checks it.
func (p restorePods) readSnapshot(ctx context.Context, claim, name string) (snapshot.File, error) {
	claims := p.client.CoreV1().PersistentVolumeClaims(p.spec.Namespace)
	if _, err := claims.Get(ctx, claim, metav1.GetOptions{}); err != nil {
		return snapshot.File{}, fmt.Errorf("cannot be read: %w", err)
	}
	pod, err := p.start(ctx, claim, "")
	if err != nil {
		return snapshot.File{}, fmt.Errorf("cannot be read: %w", err)
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	read := shell(readScript, name)
	read.Stdout = writer
	go func() { writer.CloseWithError(p.client.Exec(ctx, pod, read)) }()
	return snapshot.Open(ctx, name, reader)
}

// unpackEverywhere makes the folder slipway-restore beside each member's data. After a failure, it leaves none.
func (p restorePods) unpackEverywhere(ctx context.Context, file snapshot.File, id string) error {
	pods, err := p.startAtMembers(ctx)
	if err != nil {
		return err
	}
	// A new token makes a new cluster ID, so that no member with the old data can join.
	token := rand.Text()
	bump := file.RevisionBump(time.Now())
	err = p.eachMember(pods, func(member int, pod *corev1.Pod) error {
		receive := shell(receiveScript, strconv.FormatInt(file.Size, 10), file.SHA256)
		receive.Stdin = file.Reader()
		unpack := p.spec.unpackCommand(member, token, bump)
		for _, command := range []kube.Command{receive, unpack, shell(settleScript, id)} {
			if err := p.client.Exec(ctx, pod, command); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		return nil
	}
	return errors.Join(err, p.runEverywhere(ctx, pods, shell(discardScript)))
}

// unpackCommand gives the member the name and the peers that its StatefulSet does.
func (s Spec) unpackCommand(member int, token string, bump int64) kube.Command {
	scheme := "https"
	if s.Certificate == "" {
		scheme = "http"
	}
	peerURL := func(i int) string {
		return fmt.Sprintf("%s://%s.%s.%s.svc:2380", scheme, etcdchart.MemberName(s.Name, i), s.Name, s.Namespace)
	}
	peers := make([]string, s.Storage.Members)
	for i := range peers {
		peers[i] = etcdchart.MemberName(s.Name, i) + "=" + peerURL(i)
	}
	return kube.Command{Container: etcdContainer, Args: []string{
		"etcdutl", "snapshot", "restore", "/data/slipway-restore.db", "--data-dir=/data/slipway-restore",
		"--name=" + etcdchart.MemberName(s.Name, member), "--initial-advertise-peer-urls=" + peerURL(member),
		"--initial-cluster=" + strings.Join(peers, ","), "--initial-cluster-token=" + token,
		fmt.Sprint("--bump-revision=", bump), "--mark-compacted",
	}}
}

func (p restorePods) runEverywhere(ctx context.Context, pods []*corev1.Pod, command kube.Command) error {
	return p.eachMember(pods, func(_ int, pod *corev1.Pod) error { return p.client.Exec(ctx, pod, command) })
}

func (p restorePods) eachMember(pods []*corev1.Pod, do func(member int, pod *corev1.Pod) error) error {
	return converge.Each(0, pods, func(member int, pod *corev1.Pod) error {
		if err := do(member, pod); err != nil {
			return fmt.Errorf("the claim %s: %w", etcdchart.DataClaim(p.spec.Name, member), err)
		}
		return nil
	})
}
