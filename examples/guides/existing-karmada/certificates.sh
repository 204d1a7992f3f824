#!/bin/sh
# Usage: certificates.sh ADDRESS MEMBER
# Makes, in the folder tunnel, what is missing of a CA, the server's certificate and that of one member.
set -eu
umask 077
mkdir -p tunnel
cd tunnel

case $1 in *[a-z]*) name=DNS:$1 ;; *) name=IP:$1 ;; esac

issue() {
	[ ! -f "$1.crt" ] || return 0
	printf '%s\n' "$2" >extensions
	openssl req -newkey rsa:3072 -nodes -subj "/CN=$1" -keyout "$1.key" |
		openssl x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -days 365 -extfile extensions -out "$1.crt"
	rm extensions
}

[ -f ca.crt ] || openssl req -x509 -newkey rsa:3072 -nodes -subj /CN=tunnel-ca -days 3650 -keyout ca.key -out ca.crt
issue server "subjectAltName = $name"
issue "$2" 'extendedKeyUsage = clientAuth'
