#!/bin/sh
# Writes a root, and chains of a leaf and an intermediate, into the current folder.
set -eu

# issue FILE SUBJECT ISSUER EXTENSION KEY_OPTIONS..
issue() {
    file=$1 subject=$2 issuer=$3 extension=$4
    shift 4
    openssl req -config /dev/null -x509 -newkey "$@" -noenc -subj "/CN=$subject" \
        -addext "$extension" -CA "$issuer.crt" -CAkey "$issuer.key" \
        -keyout "$file.key" -out "$file.crt"
}

# family PREFIX KEY_OPTIONS..: the same names and extensions, whatever the algorithm.
family() {
    prefix=$1
    shift
    openssl req -x509 -newkey "$@" -noenc -subj "/CN=Root $prefix" \
        -keyout "$prefix-root.key" -out "$prefix-root.crt"
    issue "$prefix-middle" Middle "$prefix-root" basicConstraints=critical,CA:TRUE "$@"
    issue "$prefix" Leaf "$prefix-middle" subjectAltName=DNS:shop.test "$@"
    cat "$prefix.crt" "$prefix-middle.crt" >"$prefix-chain.crt"
    cat "$prefix-root.crt" >>roots.pem
}

family shop ec -pkeyopt ec_paramgen_curve:P-256
family mldsa mldsa44
issue default Default shop-root subjectAltName=DNS:default.test ed25519
issue twin Twin shop-root subjectAltName=DNS:shop.test ed25519
issue mixed Mixed mldsa-root subjectAltName=DNS:shop.test ed25519
# Too long for the limit of a one-datagram hello, and not for that of a browser's.
cat shop-chain.crt shop-root.crt shop-root.crt shop-middle.crt shop-middle.crt shop-root.crt \
    shop-middle.crt shop-root.crt >long-chain.crt
cp shop.key long.key
cp mixed.crt mixed-chain.crt
cp default.crt default-chain.crt
cp twin.crt twin-chain.crt
