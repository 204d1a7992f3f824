// Package snapshot reads and checks a snapshot of etcd for a restore.
// Its errors are the rest of a sentence that starts with the name of the file.
package snapshot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"filippo.io/age"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"github.com/slipway/terraform-provider-slipway/internal/compat"
	"github.com/slipway/terraform-provider-slipway/internal/etcd/store"
	"github.com/slipway/terraform-provider-slipway/internal/host"
)

// largestSnapshot is eight times the largest database that etcd recommends.
const largestSnapshot = 64 * host.GiB

// Info is what a snapshot holds.
type Info struct {
	// Problem says why the file cannot be restored, as the rest of a sentence that starts with its name.
	Problem string
	// Size and SHA256 are those of the snapshot without any compression.
	Size   int64
	SHA256 string
	// Version is the minor version of the etcd cluster that wrote it.
	Version compat.Version
	// HasData is set when it has any key besides Slipway's own.
	HasData bool
	Record  *store.Record
	// Revision is that of its last write.
	Revision int64
}

// RevisionBump is what a restore adds to the revision.
// Watchers list again only if that is beyond any that they have seen.
// The result is the time, which also is after an earlier restore, of this snapshot or of a later one.
func (s Info) RevisionBump(now time.Time) int64 {
	const least = 1_000_000
	return max(now.UnixMilli()-s.Revision, least)
}

// Contents names the control plane that the snapshot holds.
func (s Info) Contents() string {
	if s.Record == nil || s.Record.Released {
		return "no control plane"
	}
	return fmt.Sprintf("the control plane %q, at Kubernetes %s", s.Record.Name, s.Record.Version)
}

// File is a checked copy of a snapshot, on the machine that runs Terraform.
// Every member is sent this copy, so what is restored is what was checked.
type File struct {
	Info
	file *os.File
}

// IsOpen reports whether there is a file.
func (s File) IsOpen() bool { return s.file != nil }

// Reader reads the snapshot from its start, without any compression.
func (s File) Reader() io.Reader { return io.NewSectionReader(s.file, 0, s.Size) }

// Contains reports whether the text is anywhere in the snapshot, such as in a key or a value.
func (s File) Contains(text string) (bool, error) {
	const step = host.MiB
	// The windows overlap by the length of the text.
	window := make([]byte, step+len(text))
	for offset := int64(0); offset < s.Size; offset += step {
		length, err := s.file.ReadAt(window, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return false, describeReadError(err)
		}
		if bytes.Contains(window[:length], []byte(text)) {
			return true, nil
		}
	}
	return false, nil
}

// Open copies and checks a snapshot. The copy is deleted when ctx ends.
func Open(ctx context.Context, name string, source io.Reader, identities ...age.Identity) (File, error) {
	source, err := unseal(source, identities)
	if err != nil {
		return File{}, err
	}
	file, err := os.CreateTemp("", "slipway-snapshot-")
	if err != nil {
		return File{}, err
	}
	context.AfterFunc(ctx, func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	})
	snapshot := File{file: file}
	// A member's own database is a snapshot but for the checksum at the end.
	isDatabase := strings.HasSuffix(filepath.ToSlash(name), "/member/snap/db")
	// bbolt closes the file that it is given, so it gets a second handle.
	database, err := os.Open(file.Name())
	if err != nil {
		return File{}, err
	}
	defer database.Close()
	// The copy holds the cluster's keys. Without a name it cannot outlive a kill. Windows refuses this.
	_ = os.Remove(file.Name())

	if err := snapshot.copyFrom(source, isDatabase); err != nil {
		return File{}, err
	}
	return snapshot, snapshot.inspect(database)
}

var errCutShort = errors.New("is cut short or damaged: it does not end in its own checksum")

func (s *File) copyFrom(source io.Reader, addChecksum bool) error {
	content, err := decompress(source)
	if err != nil {
		return err
	}
	// A database starts with a page header of 16 bytes, and then bbolt's magic number.
	const headerSize, magic = 20, "\xed\xda\x0c\xed"
	switch header, err := content.Peek(headerSize); {
	case err != nil && !errors.Is(err, io.EOF):
		return describeReadError(err)
	case len(header) == 0:
		return errors.New("is empty")
	case !bytes.HasSuffix(header, []byte(magic)):
		return errors.New("is not a snapshot of etcd; unpack it first if it is an archive, or encrypted but not by age")
	}
	whole := sha256.New()
	copies := io.MultiWriter(s.file, whole)
	s.Size, err = io.Copy(copies, io.LimitReader(content, largestSnapshot+1))
	if err != nil {
		return describeReadError(err)
	}
	if s.Size > largestSnapshot {
		return fmt.Errorf("is larger than %d GiB", largestSnapshot/host.GiB)
	}
	if addChecksum {
		s.Size += sha256.Size
		if _, err := copies.Write(whole.Sum(nil)); err != nil {
			return describeReadError(err)
		}
	}
	s.SHA256 = hex.EncodeToString(whole.Sum(nil))
	return s.verifyChecksum()
}

func decompress(source io.Reader) (*bufio.Reader, error) {
	content := bufio.NewReader(source)
	start, err := content.Peek(2)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, describeReadError(err)
	}
	if string(start) != "\x1f\x8b" {
		return content, nil
	}
	unpacked, err := gzip.NewReader(content)
	if err != nil {
		return nil, describeReadError(err)
	}
	return bufio.NewReader(unpacked), nil
}

func describeReadError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, gzip.ErrChecksum) {
		return errCutShort
	}
	return fmt.Errorf("cannot be read: %w", err)
}

// verifyChecksum checks the last 32 bytes, which are the SHA-256 of all that comes before.
func (s *File) verifyChecksum() error {
	content, sum := s.Reader(), sha256.New()
	if _, err := io.CopyN(sum, content, s.Size-sha256.Size); err != nil {
		return describeReadError(err)
	}
	if stored, err := io.ReadAll(content); err != nil || !bytes.Equal(stored, sum.Sum(nil)) {
		return errCutShort
	}
	return nil
}

// inspect reads the database.
func (s *File) inspect(file *os.File) (err error) {
	// bbolt trusts its file, and a member's own database has no checksum that would have shown damage.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("is damaged: %v", cause)
		}
	}()
	openFile := func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	database, err := bbolt.Open(file.Name(), 0, &bbolt.Options{ReadOnly: true, OpenFile: openFile})
	if err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	defer database.Close()
	return database.View(func(tx *bbolt.Tx) error {
		if tx.Size() > s.Size {
			return errCutShort
		}
		revisions := tx.Bucket([]byte("key"))
		if revisions == nil {
			return errors.New("is a database, but not one of etcd")
		}
		if cluster := tx.Bucket([]byte("cluster")); cluster != nil {
			s.Version, _ = compat.Find(string(cluster.Get([]byte("clusterVersion"))))
		}
		return revisions.ForEach(s.readRevision)
	})
}

// readRevision is called for each write that the snapshot remembers, the oldest first.
func (s *File) readRevision(_, stored []byte) error {
	var entry mvccpb.KeyValue
	if err := proto.Unmarshal(stored, &entry); err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	s.Revision = max(s.Revision, entry.ModRevision)
	switch key := string(entry.Key); {
	case !strings.HasPrefix(key, store.KeyPrefix):
		s.HasData = true
	case key == store.RecordKey && len(entry.Value) == 0: // It was deleted.
		s.Record = nil
	case key == store.RecordKey:
		s.Record = store.ParseRecord(entry.Value)
	}
	return nil
}
