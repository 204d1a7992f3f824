package remote

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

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

func (l Login) loadKey() (userKey, *SettingError) {
	signer, fault := l.loadSigner()
	if fault != nil {
		return userKey{}, fault
	}
	if l.CertificatePath == "" {
		return userKey{signer, certificateBeside(expandHome(l.PrivateKeyPath))}, nil
	}
	cert, err := readCertificate(expandHome(l.CertificatePath))
	if err == nil && signer != nil && !sameKey(cert.Key, signer.PublicKey()) {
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
		return nil, &SettingError{
			Setting: setting,
			Err:     errors.New("set either private_key or private_key_path, not both"),
		}
	case strings.Contains(l.PrivateKeyPath, "PRIVATE KEY"):
		// The error of opening it would print the key.
		return nil, &SettingError{
			Setting: "private_key_path",
			Err:     errors.New("holds a key, not a path; use private_key"),
		}
	case l.PrivateKeyPath != "":
		setting = "private_key_path"
		var err error
		text, err = textfile.Read(expandHome(l.PrivateKeyPath))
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
	text = tidy(text)
	signer, err := ssh.ParsePrivateKey(text)
	if encrypted := new(*ssh.PassphraseMissingError); errors.As(err, encrypted) {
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
	if _, notPublic := parsePublicKey(text); notPublic == nil {
		return nil, errors.New("this is a public key; give the private one")
	}
	return nil, fmt.Errorf("not a usable private key in OpenSSH or PEM form: %w", err)
}

func parsePublicKey(text []byte) (ssh.PublicKey, error) {
	key, _, _, _, err := ssh.ParseAuthorizedKey(tidy(text))
	return key, err
}

func readPublicKey(path string) (ssh.PublicKey, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	key, err := parsePublicKey(text)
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

// tidy undoes what Windows editors and indented heredocs do to a file.
func tidy(text []byte) []byte {
	var tidied []byte
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		tidied = append(append(tidied, bytes.TrimSpace(line)...), '\n')
	}
	return tidied
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
