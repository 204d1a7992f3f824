package snapshot

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"
	"gotest.tools/v3/assert"

	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// database is a stand-in for a member's own, with a revision for each pair of key and value.
// The lab's tests restore real ones.
func database(t *testing.T, writes ...[2]string) []byte {
	t.Helper()
	file := filepath.Join(t.TempDir(), "db")
	db := must(bbolt.Open(file, 0o600, nil))
	err := db.Update(func(tx *bbolt.Tx) error {
		revisions := must(tx.CreateBucket([]byte("key")))
		err := must(tx.CreateBucket([]byte("cluster"))).Put([]byte("clusterVersion"), []byte("3.6.0"))
		for i, write := range writes {
			entry := must(proto.Marshal(&mvccpb.KeyValue{Key: []byte(write[0]), Value: []byte(write[1])}))
			err = errors.Join(err, revisions.Put([]byte{byte(i)}, entry))
		}
		return err
	})
	assert.NilError(t, errors.Join(err, db.Close()))
	return must(os.ReadFile(file))
}

func withChecksum(content []byte) []byte {
	sum := sha256.Sum256(content)
	return slices.Concat(content, sum[:])
}

func gzipped(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	must(writer.Write(content))
	must(0, writer.Close())
	return packed.Bytes()
}

func TestASnapshotGivesTheSameResultInEachForm(t *testing.T) {
	data := database(t, [2]string{store.RecordKey, `{"name":"old"}`}, [2]string{"/registry/x", "y"},
		[2]string{store.RecordKey, `{"name":"prod"}`})
	snapshot := withChecksum(data)
	for name, content := range map[string][]byte{
		"etcd.db": snapshot, "etcd.db.gz": gzipped(snapshot), "/var/lib/etcd.slipway-aside-1/member/snap/db": data,
	} {
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		got, err := Open(t.Context(), name, bytes.NewReader(content))
		assert.NilError(t, err, name)
		assert.Check(t, got.HasData && got.Record.Name == "prod" && got.Version.Minor == 6, "%s: %+v", name, got.Info)
		assert.Equal(t, got.SHA256, fmt.Sprintf("%x", sha256.Sum256(snapshot)), name)
		assert.Check(t, bytes.Equal(must(io.ReadAll(got.Reader())), snapshot), "%s is not sent plain", name)
		assert.Equal(t, len(must(os.ReadDir(temporary))), 0, "a kill would leave the keys on disk")
	}
}

func TestASnapshotWithOnlySlipwaysKeysHasNoData(t *testing.T) {
	content := withChecksum(database(t, [2]string{store.KeyPrefix + "proof", "x"}))
	got, err := Open(t.Context(), "etcd.db", bytes.NewReader(content))
	assert.NilError(t, err)
	assert.Assert(t, !got.HasData && got.Record == nil, "got %+v", got.Info)
}

func TestABadSnapshotIsNamedInOurOwnWords(t *testing.T) {
	data := database(t, [2]string{"key", "value"})
	snapshot := withChecksum(data)
	flipped := slices.Clone(snapshot)
	flipped[len(flipped)/2]++
	failing := io.MultiReader(bytes.NewReader(data), iotest.ErrReader(errors.New("lost")))
	const notOne = "is not a snapshot of etcd; unpack it first if it is an archive, or encrypted but not by age"
	for name, c := range map[string]struct {
		source io.Reader
		want   string
	}{
		"empty":                    {bytes.NewReader(nil), "is empty"},
		"text":                     {bytes.NewReader([]byte("AccessDenied")), notOne},
		"a gzipped archive":        {bytes.NewReader(gzipped(append(make([]byte, 512), snapshot...))), notOne},
		"cut short":                {bytes.NewReader(snapshot[:len(snapshot)-600]), errCutShort.Error()},
		"cut at the end of a page": {bytes.NewReader(data), errCutShort.Error()},
		"gzipped and cut short":    {bytes.NewReader(gzipped(snapshot)[:200]), errCutShort.Error()},
		"one byte wrong":           {bytes.NewReader(flipped), errCutShort.Error()},
		"a read that fails":        {failing, "cannot be read: lost"},
		"cut short/member/snap/db": {bytes.NewReader(data[:3*os.Getpagesize()]), errCutShort.Error()},
	} {
		_, err := Open(t.Context(), name, c.source)
		assert.Error(t, err, c.want, name)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestATextIsFoundWhereverItIs(t *testing.T) {
	const text = "a certificate"
	// One of these puts the text across the end of the first MiB that is read.
	for offset := host.MiB - len(text) - 1; offset <= host.MiB+1; offset++ {
		name := filepath.Join(t.TempDir(), "content")
		assert.NilError(t, os.WriteFile(name, append(make([]byte, offset), text...), 0o600))
		file := File{Info: Info{Size: int64(offset + len(text))}, file: must(os.Open(name))}
		assert.Check(t, must(file.Contains(text)), offset)
		assert.Check(t, !must(file.Contains(text+"s")), offset)
		assert.NilError(t, file.file.Close())
	}
}

func TestEachRestoreEndsAtAHigherRevisionThanTheOneBefore(t *testing.T) {
	now, original := time.Unix(1_800_000_000, 0), Info{Revision: 5000}
	restore := func(snapshot Info) int64 {
		now = now.Add(30 * 24 * time.Hour)
		return snapshot.Revision + snapshot.RevisionBump(now)
	}
	first := restore(original)
	second := restore(Info{Revision: first + 5000})
	third := restore(original)
	assert.Check(t, first+5000 < second && second < third, "%d, %d, %d", first, second, third)
}
