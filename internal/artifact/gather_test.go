package artifact

import (
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"gotest.tools/v3/assert"
)

func TestGatherKeepsOnlyWhatIsWholeAndNamesTheRest(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "amd64"})
	tag, tagErr := name.NewTag(host + "/app:1")
	if err != nil || tagErr != nil || remote.Write(tag, image) != nil {
		t.Fatal("cannot push the image", err, tagErr)
	}
	list, err := ParseList(
		"\ufeffimage amd64 " + host + "/app:1\r\nimage arm64 " + host + "/app:1\r\nfile https://github.com/missing",
	)
	assert.NilError(t, err)
	dir := t.TempDir()
	err = Gather(t.Context(), list, dir, Zone{Files: server.URL, Registries: map[string]string{host: host + "/lacks"}},
		io.Discard)
	if err == nil || !strings.Contains(err.Error(), "it does not exist for this architecture") ||
		!strings.Contains(err.Error(), "https://github.com/missing") {
		t.Errorf("got %v", err)
	}
	images, _, err := NewStore(Options{Source: dir}).Images()
	if entries, _ := os.ReadDir(dir); err != nil || len(entries) != 1 || len(images) != 1 ||
		images[0].Name != host+"/app:1" {
		t.Errorf("the folder has %v and %v: %v", entries, images, err)
	}
}

func TestImagesAreNamedAsContainerdNamesThem(t *testing.T) {
	for text, want := range map[string]string{"busybox:1": "docker.io/library/busybox:1",
		"eipwork/kuboard:v3": "docker.io/eipwork/kuboard:v3", "busybox": "", "a.io:5000/b": ""} {
		if got, _ := ImageName(text); got != want {
			t.Errorf("%s is %q, want %q", text, got, want)
		}
	}
}

func FuzzAListLeadsNowhereOutsideItsFolder(f *testing.F) {
	f.Add("file https://example.com/a https://example.com/%2e%2e/%2e%2e/b\n")
	f.Add("file https://../a\nimage amd64 a/b:c\n")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := ParseList(text)
		for _, file := range list.Files {
			if place, _ := SourcePath(file.URL); err == nil && !fs.ValidPath(place) {
				t.Errorf("%s goes to %s", file.URL, place)
			}
		}
	})
}

func TestAZoneLearnsOnlyOfUpstreamsFiles(t *testing.T) {
	store := NewStore(Options{Zone: Zone{Files: "https://mirror.example.com"}})
	for address, want := range map[string]string{
		"https://github.com/a/b.tgz":       "https://mirror.example.com/github.com/a/b.tgz",
		"https://git.example.com/crd.yaml": "https://git.example.com/crd.yaml",
	} {
		if src, file, err := store.sourceOf(address); err != nil || src.locate(file) != want {
			t.Errorf("%s comes from %s (%v), want %s", address, src.locate(file), err, want)
		}
	}
}
