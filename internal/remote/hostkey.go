package remote

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// hostKeyAlgorithms holds every plain host key algorithm, the preferred first.
var hostKeyAlgorithms = []string{
	ssh.KeyAlgoED25519,
	ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA,
}

func certificateAlgorithms() []string {
	return without(ssh.SupportedAlgorithms().HostKeys, hostKeyAlgorithms)
}

// CheckHostKey reports whether s can be a Target's HostKey.
func CheckHostKey(s string) error {
	_, err := parseExpectation(s)
	return err
}

// expectation is the key that a caller wants a host to have. The zero value leaves it to known_hosts.
type expectation struct {
	fingerprint string
	keyType     string // "" if only the fingerprint was given
	pinned      bool   // by the user, rather than remembered in state
	stored      string // a bastion's key from state, which only tells callers of one connection apart
}

func expect(pinned, known string) (expectation, error) {
	switch {
	case pinned != "":
		want, err := parseExpectation(pinned)
		if err != nil {
			return want, &SettingError{Setting: "host_key", Err: err}
		}
		want.pinned = true
		return want, nil
	case known != "":
		want, err := parseExpectation(known)
		if err != nil {
			return want, fmt.Errorf("the host key in state is damaged; set host_key on the host: %w", err)
		}
		return want, nil
	default:
		return expectation{}, nil
	}
}

func parseExpectation(s string) (expectation, error) {
	if encoded, ok := strings.CutPrefix(strings.TrimSpace(s), "SHA256:"); ok {
		sum, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if err != nil || len(sum) != sha256.Size {
			return expectation{}, errors.New(
				"a fingerprint is SHA256: and 43 characters of base64, as ssh-keygen -l prints it",
			)
		}
		return expectation{fingerprint: "SHA256:" + base64.RawStdEncoding.EncodeToString(sum)}, nil
	}
	key, err := parsePublicKey([]byte(s))
	if err != nil {
		return expectation{}, errors.New(
			`want a public key such as "ssh-ed25519 AAAA...", or a fingerprint such as "SHA256:..."`,
		)
	}
	return expectation{fingerprint: fingerprint(key), keyType: plainKey(key).Type()}, nil
}

// keyError is a host key that is not trusted. Its text goes into plans.
type keyError struct {
	want    string // a fingerprint; "" if the host is unknown
	got     ssh.PublicKey
	revoked bool
}

func (e *keyError) Error() string {
	switch {
	case e.revoked:
		return fmt.Sprintf("host key %s is revoked", fingerprint(e.got))
	case e.want == "":
		return fmt.Sprintf("host key %s is unknown", fingerprint(e.got))
	default:
		return fmt.Sprintf("host key changed from %s to %s", e.want, fingerprint(e.got))
	}
}

// verify decides whether key is h's: by the pin, else by state, else by known_hosts, else by first use.
// It returns a *ConnectError.
func (h hop) verify(key ssh.PublicKey) error {
	if h.policy.isTooSmall(key) {
		return h.failure(Forbidden, errors.New("its host key is smaller than RequiredRSASize"),
			"Give the host a larger key.")
	}
	if h.want.fingerprint != "" && h.want.fingerprint != fingerprint(key) {
		return h.refuseKey(&keyError{want: h.want.fingerprint, got: key})
	}
	if cert, ok := key.(*ssh.Certificate); ok && !slices.Contains(h.policy.authorities, cert.Signature.Format) {
		key = cert.Key // The certificate counts for nothing.
	}
	var refusal *keyError
	err := h.known.check(key)
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal) && refusal.revoked:
		return h.refuseKey(refusal)
	case h.want.fingerprint != "":
		if refusal != nil && h.known.strict == "" {
			// So that the key stays accepted once the pin is gone. This login does not depend on it.
			_ = h.known.trust(key)
		}
		return nil
	case refusal != nil && refusal.want == "" && h.known.strict == "":
		err = h.known.trustFirst(key)
	}
	switch {
	case err == nil:
		return nil
	case errors.As(err, &refusal):
		return h.refuseKey(refusal)
	case errors.As(err, new(encodingError)):
		return h.failure(HostKeyUnknown, err,
			"Check every line of the known_hosts file, and save it as UTF-8: "+err.Error())
	default:
		return h.failure(HostKeyUnknown, err, "Set known_hosts_path to a file that can be read and written.")
	}
}

func (h hop) refuseKey(e *keyError) *ConnectError {
	accept := fmt.Sprintf("set host_key = %q on the host", authorizedKey(e.got))
	if h.bastion {
		accept = fmt.Sprintf("put it in known_hosts, or set host_key = %q in a bastion block for %s",
			authorizedKey(e.got), h.address)
	}
	switch {
	case e.revoked:
		return h.failure(HostKeyChanged, e,
			"Give the host a new key: known_hosts or RevokedHostKeys lists this one as revoked.")
	case e.want == "":
		return h.failure(HostKeyUnknown, e,
			h.known.strict+" is on. Check the key, then add it to known_hosts or "+accept+".")
	default:
		return h.failure(HostKeyChanged, e, "If the host was rebuilt, check the new key and "+accept+
			". If not, another machine is answering at this address.")
	}
}

// algorithms puts the types of the keys that would be accepted first. The others follow, so that
// a host rebuilt without such a key is reported as changed, not as having nothing in common.
func (h hop) algorithms() []string {
	var first []string
	if h.want.fingerprint != "" {
		first = algorithmsFor(h.want.keyType)
	} else if dbs, err := h.known.load(); err == nil { // verify reports an unreadable file
		if slices.ContainsFunc(dbs[0].HostKeys(h.known.name), isAuthority) {
			first = certificateAlgorithms()
		}
		for _, known := range h.known.expected(dbs) {
			first = append(first, algorithmsFor(known.Type())...)
		}
	}
	all := slices.Concat(first, without(hostKeyAlgorithms, first))
	if allowed := without(all, without(all, h.policy.hostKeys)); len(allowed) > 0 {
		return allowed
	}
	return h.policy.hostKeys
}

func algorithmsFor(keyType string) []string {
	switch keyType {
	case "":
		return nil
	case ssh.KeyAlgoRSA:
		return []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA}
	default:
		return []string{keyType}
	}
}

func without(list, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(list), func(s string) bool { return slices.Contains(unwanted, s) })
}

// plainKey strips a certificate, which is renewed while its key stays.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

func fingerprint(key ssh.PublicKey) string { return ssh.FingerprintSHA256(plainKey(key)) }

func authorizedKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(plainKey(key))))
}
