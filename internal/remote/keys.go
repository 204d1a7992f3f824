package remote

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/slipway/terraform-provider-slipway/internal/remote/sshkey"
	"github.com/slipway/terraform-provider-slipway/internal/textfile"
)

var (
	errNoPassphrase    = errors.New("the private key is encrypted, and no passphrase is set")
	errWrongPassphrase = errors.New("the passphrase does not open the private key")
)

// userKey is what a Login names itself. Either part may be nil: a certificate's key can be in the agent.
type userKey struct {
	signer ssh.Signer
	cert   *ssh.Certificate
}

// keyCache loads each key once, as opening one with a passphrase is slow by design.
type keyCache struct{ byLogin, byText sync.Map }

// load returns the key that a login names.
func (c *keyCache) load(l Login) (userKey, *SettingError) {
	l.User, l.Port = "", 0
	load, _ := c.byLogin.LoadOrStore(l, sync.OnceValues(l.loadKey))
	return load.(func() (userKey, *SettingError))()
}

// parse opens a key from an identity file. It goes by the text, so that an edit counts at once.
func (c *keyCache) parse(text []byte, passphrase string) (ssh.Signer, error) {
	once := sync.OnceValues(func() (ssh.Signer, error) { return parsePrivateKey(text, passphrase) })
	parse, _ := c.byText.LoadOrStore([2]string{string(text), passphrase}, once)
	return parse.(func() (ssh.Signer, error))()
}

func (l Login) loadKey() (userKey, *SettingError) {
	signer, fault := l.loadSigner()
	if fault != nil {
		return userKey{}, fault
	}
	if l.CertificatePath == "" {
		return userKey{signer, certificateBeside(textfile.Path(l.PrivateKeyPath))}, nil
	}
	cert, err := readCertificate(textfile.Path(l.CertificatePath))
	if err == nil && signer != nil && !sshkey.Equal(cert.Key, signer.PublicKey()) {
		err = errors.New("the certificate is for another key than the private key")
	}
	if err != nil {
		return userKey{}, &SettingError{Setting: "certificate_path", Err: err}
	}
	return userKey{signer, cert}, nil
}

func (l Login) loadSigner() (ssh.Signer, *SettingError) {
	setting, text := "private_key", []byte(l.PrivateKey)
	switch {
	case !l.hasKey():
		return nil, nil
	case l.PrivateKey != "" && l.PrivateKeyPath != "":
		return nil, badSetting(setting, "set either private_key or private_key_path, not both")
	case strings.Contains(l.PrivateKeyPath, "PRIVATE KEY"):
		// The error of opening it would print the key.
		return nil, badSetting("private_key_path", "holds a key, not a path; use private_key")
	case l.PrivateKeyPath != "":
		setting = "private_key_path"
		var err error
		text, err = textfile.Read(textfile.Path(l.PrivateKeyPath))
		if err != nil {
			return nil, &SettingError{Setting: setting, Err: err}
		}
	}
	signer, err := parsePrivateKey(text, l.Passphrase)
	if errors.Is(err, errNoPassphrase) || errors.Is(err, errWrongPassphrase) {
		setting = "passphrase"
	}
	if err != nil {
		return nil, &SettingError{Setting: setting, Err: err}
	}
	return signer, nil
}

func parsePrivateKey(text []byte, passphrase string) (ssh.Signer, error) {
	text = textfile.TrimLines(text)
	signer, err := ssh.ParsePrivateKey(text)
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		if passphrase == "" {
			return nil, errNoPassphrase
		}
		signer, err = ssh.ParsePrivateKeyWithPassphrase(text, []byte(passphrase))
	}
	switch {
	case err == nil:
		return signer, nil
	case errors.Is(err, x509.IncorrectPasswordError):
		return nil, errWrongPassphrase
	}
	if _, notPublic := sshkey.Parse(text); notPublic == nil {
		return nil, errors.New("this is a public key; give the private one")
	}
	return nil, fmt.Errorf("not a usable private key in OpenSSH or PEM form: %w", err)
}

func readPublicKey(path string) (ssh.PublicKey, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	key, err := sshkey.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func readCertificate(path string) (*ssh.Certificate, error) {
	key, err := readPublicKey(path)
	if err != nil {
		return nil, err
	}
	cert, ok := key.(*ssh.Certificate)
	switch {
	case !ok:
		return nil, fmt.Errorf("%s is a plain public key, not a certificate", path)
	case cert.CertType != ssh.UserCert:
		return nil, fmt.Errorf("%s is a host's certificate, not a user's", path)
	case cert.ValidBefore <= uint64(time.Now().Unix()):
		return nil, fmt.Errorf("%s expired at %s", path,
			time.Unix(int64(cert.ValidBefore), 0).UTC().Format(time.RFC3339))
	}
	return cert, nil
}

// certificateBeside finds the certificate that ssh would pick up unasked, if there is a usable one.
func certificateBeside(keyPath string) *ssh.Certificate {
	if keyPath == "" {
		return nil
	}
	cert, _ := readCertificate(keyPath + "-cert.pub")
	return cert
}
