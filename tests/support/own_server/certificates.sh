#!/bin/sh
# Writes the test servers' keys and certificates, for shop.test, into the current folder.
set -eu

root() {
    openssl req -x509 -newkey "$2" -noenc -subj /CN=Root -keyout "$1.key" -out "$1.crt"
}

# issue NAME ISSUER EXTENSION KEY_OPTIONS..
issue() {
    name=$1 issuer=$2 extension=$3
    shift 3
    openssl req -config /dev/null -x509 -newkey "$@" -noenc -subj "/O=$name" -addext "$extension" \
        -CA "$issuer.crt" -CAkey "$issuer.key" -keyout "$name.key" -out "$name.crt"
}

names=subjectAltName=DNS:shop.test,DNS:localhost
root root rsa:2048
root stranger rsa:2048
root falcon-root falcon512
issue middle root basicConstraints=critical,CA:TRUE rsa:2048
issue ecdsa middle "$names" ec -pkeyopt ec_paramgen_curve:P-256
issue rsa root "$names" rsa:3072
issue mldsa root "$names" mldsa65
issue falcon falcon-root "$names" falcon512
issue pss root "$names" rsa-pss -pkeyopt rsa_keygen_bits:2048 -pkeyopt rsa_pss_keygen_md:sha384
issue device middle extendedKeyUsage=clientAuth ed25519
issue intruder stranger extendedKeyUsage=clientAuth ed25519
openssl pkey -in pss.key -outform DER -out pss.der
openssl pkey -in falcon.key -outform DER -out falcon.der
openssl crl2pkcs7 -nocrl -certfile stranger.crt -certfile root.crt -outform DER -out roots.p7b
cat device.crt middle.crt >device-chain.crt
cat ecdsa.crt middle.crt >ecdsa-chain.crt
cat root.key root.crt falcon-root.crt >roots.pem
