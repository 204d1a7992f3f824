package chart

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"k8s.io/client-go/transport"
)

// Login is how to get into the repositories at or below a URL.
type Login struct {
	URL, Username, Password, CAPath string
	// CertificatePath and KeyPath are those of a client certificate.
	CertificatePath, KeyPath string
	// PlainHTTP is for an OCI registry without TLS.
	PlainHTTP bool
}

// Library loads charts, and downloads each once.
type Library struct {
	logins []Login
	// fetched holds an Archive for each Source, and loaded a *Chart.
	fetched, loaded sync.Map
}

// NewLibrary makes a library that uses the logins, and Helm's own files where none of them fits.
func NewLibrary(logins []Login) *Library {
	longestFirst := func(a, b Login) int { return len(b.URL) - len(a.URL) }
	return &Library{logins: slices.SortedStableFunc(slices.Values(logins), longestFirst)}
}

// Load reads or downloads a chart. A local one is read afresh each time.
func (l *Library) Load(ctx context.Context, source Source) (*Chart, error) {
	switch {
	case source.Local() && source.needsBuild():
		u, err := readUnbuilt(source.Name)
		if err != nil {
			return nil, err
		}
		return l.build(ctx, u)
	case source.Local():
		return source.read()
	}
	if known, ok := l.loaded.Load(source); ok {
		return known.(*Chart), nil
	}
	archive, err := l.fetch(ctx, source)
	if err != nil {
		return nil, err
	}
	loaded, err := archive.Load(source.Keyring)
	if err == nil {
		l.loaded.Store(source, loaded)
	}
	return loaded, err
}

// fetch downloads an archive, unless it has done so before. With a keyring, it downloads the signature too.
func (l *Library) fetch(ctx context.Context, source Source) (Archive, error) {
	if known, ok := l.fetched.Load(source); ok {
		return known.(Archive), nil
	}
	// Helm's pull from a registry takes no context.
	var archive Archive
	done := make(chan error, 1)
	go func() {
		var err error
		archive, err = l.download(ctx, source)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return Archive{}, context.Cause(ctx)
	case err := <-done:
		if err == nil {
			l.fetched.Store(source, archive)
		}
		return archive, err
	}
}

func (l *Library) download(ctx context.Context, source Source) (Archive, error) {
	switch {
	case strings.HasPrefix(source.Repository, ociScheme):
		return l.pull(strings.TrimSuffix(source.Repository, "/")+"/"+source.Name, source)
	case strings.HasPrefix(source.Name, ociScheme):
		return l.pull(source.Name, source)
	}
	known, err := repo.LoadFile(cli.New().RepositoryConfig)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return Archive{}, err
	}
	if strings.Contains(source.Name, "://") {
		return getArchive(ctx, l.entry(known, source.Name), source.Name, source)
	}
	if source.Repository == "" {
		alias, name, _ := strings.Cut(source.Name, "/")
		if !known.Has(alias) {
			const text = "helm repo list does not know %q; set repository, or begin a path with ./"
			return Archive{}, fmt.Errorf(text, alias)
		}
		source.Name, source.Repository = name, known.Get(alias).URL
	}
	return l.lookUp(ctx, l.entry(known, source.Repository), source)
}

func below(address, root string) bool {
	return strings.HasPrefix(address+"/", strings.TrimSuffix(root, "/")+"/")
}

func (l *Library) login(address string) (Login, bool) {
	for _, login := range l.logins {
		if below(address, login.URL) {
			return login, true
		}
	}
	return Login{}, false
}

func (l *Library) entry(known *repo.File, address string) repo.Entry {
	var entry repo.Entry
	covers := func(e *repo.Entry) bool { return e != nil && below(address, e.URL) }
	if login, ok := l.login(address); ok {
		entry = repo.Entry{
			Username: login.Username, Password: login.Password,
			CAFile: login.CAPath, CertFile: login.CertificatePath, KeyFile: login.KeyPath,
		}
	} else if i := slices.IndexFunc(known.Repositories, covers); i >= 0 {
		entry = *known.Repositories[i]
	}
	entry.URL = address
	return entry
}

func (l *Library) lookUp(ctx context.Context, entry repo.Entry, source Source) (Archive, error) {
	index, err := readIndex(ctx, entry)
	if err != nil {
		return Archive{}, err
	}
	found, err := index.Get(source.Name, source.Version)
	switch versions := index.Entries[source.Name]; {
	case len(versions) == 0:
		return Archive{}, fmt.Errorf("%s has no chart %q", entry.URL, source.Name)
	case err != nil || len(found.URLs) == 0:
		newest := versions[0].Version
		const text = "%s has no version %s of %s; its newest is %s"
		return Archive{}, fmt.Errorf(text, entry.URL, source.Version, source.Name, newest)
	}
	address, err := repo.ResolveReferenceURL(entry.URL, found.URLs[0])
	if err != nil {
		return Archive{}, err
	}
	if strings.HasPrefix(address, ociScheme) {
		source.Version = found.Version
		return l.pull(address, source)
	}
	archive, err := getArchive(ctx, entry, address, source)
	// Some repositories publish an archive again without a new index. Helm does not compare the two.
	sum := fmt.Sprintf("%x", sha256.Sum256(archive.Content))
	if found.Digest != "" && sum != strings.TrimPrefix(found.Digest, "sha256:") {
		const mismatch = "%s has SHA-256 %s, but the repository's index gives %s"
		archive.warning = fmt.Sprintf(mismatch, address, sum, found.Digest)
	}
	return archive, err
}

func getArchive(ctx context.Context, entry repo.Entry, address string, source Source) (archive Archive, err error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return archive, err
	}
	archive.Name = path.Base(parsed.Path)
	if archive.Content, err = get(ctx, entry, address); err != nil || source.Keyring == "" {
		return archive, err
	}
	parsed.Path += ".prov"
	if archive.Signature, err = get(ctx, entry, parsed.String()); err != nil {
		return archive, fmt.Errorf("the chart has no signature: %w", err)
	}
	return archive, nil
}

func readIndex(ctx context.Context, entry repo.Entry) (*repo.IndexFile, error) {
	content, err := get(ctx, entry, strings.TrimSuffix(entry.URL, "/")+"/index.yaml")
	if err != nil {
		return nil, err
	}
	var index *repo.IndexFile
	err = inTempFile("index.yaml", content, func(file string) (err error) {
		if index, err = repo.LoadIndexFile(file); err != nil {
			return fmt.Errorf("%s is not a chart repository: its index.yaml cannot be read", entry.URL)
		}
		return nil
	})
	return index, err
}

// inTempFile is for those of Helm's functions that read only from a file. The file is alone in its folder.
func inTempFile(name string, content []byte, use func(file string) error) error {
	dir, err := os.MkdirTemp("", "slipway-chart")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, filepath.Base(name))
	if err := os.WriteFile(file, content, 0o600); err != nil {
		return err
	}
	return use(file)
}

func (l *Library) pull(reference string, source Source) (Archive, error) {
	version := source.Version
	login, _ := l.login(reference)
	trusting, err := newHTTPClient(transport.TLSConfig{
		CAFile: login.CAPath, CertFile: login.CertificatePath, KeyFile: login.KeyPath,
	})
	if err != nil {
		return Archive{}, err
	}
	options := []registry.ClientOption{
		registry.ClientOptCredentialsFile(cli.New().RegistryConfig),
		registry.ClientOptBasicAuth(login.Username, login.Password),
		registry.ClientOptHTTPClient(trusting),
	}
	if login.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return Archive{}, err
	}
	if !pinned(reference) {
		reference += ":" + version
	}
	pulled, err := client.Pull(strings.TrimPrefix(reference, ociScheme), registry.PullOptWithProv(source.Keyring != ""))
	if err != nil {
		return Archive{}, err
	}
	if got := pulled.Chart.Meta.Version; version != "" &&
		strings.TrimPrefix(got, "v") != strings.TrimPrefix(version, "v") {
		return Archive{}, fmt.Errorf("%s is version %s, and not %s", reference, got, version)
	}
	name := pulled.Chart.Meta.Name + "-" + pulled.Chart.Meta.Version + ".tgz"
	return Archive{Name: name, Content: pulled.Chart.Data, Signature: pulled.Prov.Data}, nil
}
