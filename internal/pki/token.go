package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"strings"
)

// TokenKeyID is how the header of a service-account token names the first public key in the text.
func TokenKeyID(publicPEM string) string {
	for der := range blocks(publicPEM, "PUBLIC KEY") {
		sum := sha256.Sum256(der)
		return base64.RawURLEncoding.EncodeToString(sum[:])
	}
	return ""
}

// SignerOfToken is the TokenKeyID that a token claims, which is not verified. It is empty for any other text.
func SignerOfToken(token string) string {
	encoded, _, _ := strings.Cut(strings.TrimSpace(token), ".")
	text, _ := base64.RawURLEncoding.DecodeString(encoded) // What is not base64 is no JSON either.
	var header struct {
		KeyID string `json:"kid"`
	}
	_ = json.Unmarshal(text, &header)
	return header.KeyID
}

// PublicKeyOf is in PEM. It is empty for a text without a private key.
func PublicKeyOf(privatePEM string) string {
	key, err := parseKey(privatePEM)
	if err != nil {
		return ""
	}
	der, _ := x509.MarshalPKIXPublicKey(key.Public()) // It takes every kind of key that parses.
	return encode("PUBLIC KEY", der)
}
