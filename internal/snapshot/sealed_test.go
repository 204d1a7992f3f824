package snapshot

import (
	"bytes"
	"testing"

	"filippo.io/age"
	"gotest.tools/v3/assert"
)

func TestASealedSnapshotOpensOnlyWholeAndWithItsIdentity(t *testing.T) {
	identity, stranger := must(age.GenerateX25519Identity()), must(age.GenerateX25519Identity())
	plain := withChecksum(database(t, [2]string{"key", "value"}))
	var sealed bytes.Buffer
	writer := must(age.Encrypt(&sealed, identity.Recipient()))
	must(writer.Write(plain))
	assert.NilError(t, writer.Close())
	open := func(content []byte, identities ...age.Identity) (File, error) {
		return Open(t.Context(), "any", bytes.NewReader(content), identities...)
	}

	identities := must(ParseIdentities("\ufeff# created: today\r\n " + identity.String() + " \r\n"))
	assert.Equal(t, must(open(sealed.Bytes(), identities...)).SHA256, must(open(plain, identity)).SHA256)
	_, err := open(sealed.Bytes())
	assert.ErrorContains(t, err, "is sealed: give")
	_, err = open(sealed.Bytes(), stranger)
	assert.ErrorContains(t, err, "not to the identity")
	_, err = open(sealed.Bytes()[:sealed.Len()-100], identity)
	assert.Assert(t, err != nil, "a file that is cut short opens")
}

func TestAnIdentityIsNeverQuoted(t *testing.T) {
	identity := must(age.GenerateX25519Identity()).String()
	_, damaged := ParseIdentities(identity[:len(identity)-1])
	for _, err := range []error{damaged, CheckRecipient(identity)} {
		assert.Assert(t, err != nil && !bytes.Contains([]byte(err.Error()), []byte(identity[20:40])))
	}
}
