package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"math/big"
)

// Derive is Issue with nothing random: the same CA and request give the same
// bytes. The key comes from the CA's private key through HKDF, so only those
// who could sign such a certificate anyway can compute it.
func (ca Pair) Derive(r Request) (Pair, error) {
	template, caCert, caKey, err := ca.prepare(r)
	if err != nil {
		return Pair{}, err
	}
	// Encoded afresh, so that the form of the key's file makes no difference.
	secret, err := x509.MarshalPKCS8PrivateKey(caKey)
	if err != nil {
		return Pair{}, fmt.Errorf("encoding the CA's key: %w", err)
	}
	key, serial, err := deriveKey(secret, caCert.Raw, r)
	if err != nil {
		return Pair{}, fmt.Errorf("deriving a key for %q: %w", r.CommonName, err)
	}
	template.SerialNumber = serial

	// With no source of randomness ECDSA signs by RFC 6979. RSA's PKCS #1 v1.5 never needs one.
	der, err := x509.CreateCertificate(nil, template, caCert, key.Public(), caKey)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %q: %w", r.CommonName, err)
	}
	return newPair(der, key)
}

func deriveKey(secret, salt []byte, r Request) (key *ecdsa.PrivateKey, serial *big.Int, err error) {
	const keySize, serialSize = 32, 16

	// Quoting keeps the fields apart. Any change here changes every derived certificate.
	request := fmt.Sprintf("%+q %+q %+q %t %t %d %d",
		r.CommonName, r.Groups, r.Names, r.Server, r.Client, r.NotBefore.Unix(), r.NotAfter.Unix())

	// One candidate in 2^32 is not below the order of the curve.
	for attempt := range 4 {
		var out []byte
		out, err = hkdf.Key(sha256.New, secret, salt, fmt.Sprintf("slipway certificate v1 %d %s", attempt, request),
			keySize+serialSize)
		if err != nil {
			return nil, nil, err
		}
		if key, err = ecdsa.ParseRawPrivateKey(elliptic.P256(), out[:keySize]); err == nil {
			return key, new(big.Int).SetBytes(out[keySize:]), nil
		}
	}
	return nil, nil, err
}
