#!/bin/sh
# Fills bin/releases for `make test-full-release`, with this machine's platform only. It runs outside the lab, where modules can be fetched.
set -eu
# The first release, whose clusters this commit must leave undisturbed.
earlier=401d0b60a2fe67e7a69efa9486758265a876b9dd
out=$PWD/bin/releases
work=$(mktemp -d)
export GNUPGHOME="$work/keys" CGO_ENABLED=0
trap 'gpgconf --kill gpg-agent; rm -rf "$work"' EXIT
rm -rf "$out"
mkdir -p "$out"
mkdir -m 700 "$GNUPGHOME"

git clone -q "file://$PWD" "$work/clone"
cd "$work/clone"
GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) GOENV=$(go env GOENV) HOME=$out/clone make install

gpg -q --batch --passphrase '' --quick-generate-key throw-away@example.com rsa2048
git -c tag.gpgSign=false tag -f v0.1.0
sed "s/goos: .*/goos: [$(go env GOOS)]/; s/goarch: .*/goarch: [$(go env GOARCH)]/" .goreleaser.yml >"$work/goreleaser.yml"
git remote set-url origin https://github.com/slipway/terraform-provider-slipway
GPG_FINGERPRINT=throw-away@example.com goreleaser release --config "$work/goreleaser.yml" --skip publish
cp terraform-registry-manifest.json dist/terraform-provider-slipway_0.1.0_manifest.json
(cd dist && gpg -q --verify ./*_SHA256SUMS.sig && sha256sum -c ./*_SHA256SUMS)
mkdir -p "$out/zip/.terraform.d/plugins/registry.terraform.io/slipway/slipway"
cp dist/*.zip "$out/zip/.terraform.d/plugins/registry.terraform.io/slipway/slipway"

git checkout -q "$earlier"
go build -ldflags '-s -w' -o "$out/earlier" .
