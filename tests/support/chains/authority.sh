#!/bin/bash
# Ordinary certificates and keys, made by plain openssl, as a tar on standard output.
set -euo pipefail
cd "$(mktemp -d)"

# issue NAME SUBJECT KEY ISSUER [OPTION..]. The issuer `-` is the certificate itself.
issue() {
    local signer=()
    [ "$4" = - ] || signer=(-CA "$4.crt" -CAkey "$4.key")
    [ "$1" = "$3" ] || cp "$3.key" "$1.key"
    openssl req -x509 -quiet -utf8 -out "$1.crt" -subj "$2" -key "$1.key" "${signer[@]}" "${@:5}"
}
key() { openssl genpkey -quiet -out "$1.key" -algorithm "${@:2}"; }
leaf() { issue "$@" -addext basicConstraints=CA:FALSE; }
past=(-not_before 20200101000000Z -not_after 20210304050600Z)
host=(-addext subjectAltName=DNS:shop.example)

# A migration: the old RSA root has cross-signed the new ML-DSA one.
key old RSA
for name in new issuer stray next; do key "$name" ML-DSA-44; done
key shop EC -pkeyopt ec_paramgen_curve:P-256
issue old "/CN=Old Root" old -
issue new "/O=Shop/CN=New Root" new -
issue cross "/O=Shop/CN=New Root" new old
issue issuer /CN=Issuer issuer new
issue stray /CN=Stray stray -
leaf shop /CN=shop shop issuer "${host[@]}"
issue expired-cross "/O=Shop/CN=New Root" new old "${past[@]}"
issue sha1-cross "/O=Shop/CN=New Root" new old -sha1
issue expired-issuer /CN=Issuer issuer new "${past[@]}"
issue expired-new "/O=Shop/CN=New Root" new - "${past[@]}"
issue shouting "/O=SHOP/CN=  new   ROOT" new -
issue namesake "/O=Shop/CN=New Root" stray -
printf '[req]\nstring_mask=nombstr\nx509_extensions=ca\n[ca]\nbasicConstraints=CA:TRUE\n' >old.cnf
issue printable "/O=Shop/CN=New Root" new - -config old.cnf
issue forged /CN=Issuer stray new -addext subjectKeyIdentifier=none
# The root's next key, under the same name.
issue next "/O=Shop/CN=New Root" next new -addext authorityKeyIdentifier=keyid:always
leaf later /CN=shop shop next "${host[@]}"

leaf device "/O=Shop/serialNumber=0042" shop issuer
leaf sensor "/CN=Sensor 17, hall B" shop issuer -addext subjectAltName=URI:urn:dev:17
leaf mac /CN=00:00:5e:00:53:01 shop issuer
leaf numeric /CN=192.0.2.7 shop issuer
leaf short-wildcard /CN=shop shop issuer -addext 'subjectAltName=DNS:*.local'
leaf unnamed / shop issuer -addext subjectAltName=critical,email:device@shop.example
leaf common /CN=device-17 shop issuer
leaf address /CN=shop shop issuer -addext subjectAltName=IP:192.0.2.7
leaf client /CN=shop shop issuer -addext extendedKeyUsage=clientAuth
leaf sha1 /CN=shop shop old -sha1
leaf alone /CN=shop shop -
openssl pkey -in shop.key -ec_conv_form compressed -out compressed.key

key rsa RSA
key pss RSA-PSS
for name in ed25519 falcon512 p256_falcon512; do key "$name" "$name"; done
key mldsa ML-DSA-44 -provparam ml-dsa.output_formats=seed-only
key other-falcon falcon512
for name in rsa pss ed25519 mldsa falcon512 p256_falcon512; do
    leaf "$name" /CN=shop "$name" issuer "${host[@]}"
done
for name in shop rsa ed25519 mldsa falcon512 p256_falcon512 other-falcon; do
    openssl pkcs8 -topk8 -nocrypt -in "$name.key" -outform DER -out "$name.pk8"
done
openssl ec -in shop.key -outform DER -out shop.sec1 2>/dev/null
openssl rsa -in rsa.key -traditional -outform DER -out rsa.pkcs1 2>/dev/null
openssl pkcs8 -topk8 -in shop.key -passout pass:word -outform DER -out locked.pk8
openssl pkey -in shop.key -pubout -outform DER -out public.der
openssl pkcs12 -export -in shop.crt -inkey shop.key -passout pass: -out shop.p12

for name in shop issuer new; do openssl x509 -in "$name.crt" -outform DER -out "$name.der"; done
openssl x509 -in new.crt -setalias root -trustout -out new.trusted
bundle() {
    local name=$1 files=()
    for each in "${@:2}"; do files+=(-certfile "$each.crt"); done
    openssl crl2pkcs7 -nocrl "${files[@]}" -out "$name.p7b"
    openssl pkcs7 -in "$name.p7b" -outform DER -out "$name.p7c"
}
bundle whole new shop issuer
bundle issuers cross issuer
bundle roots stray old
bundle two shop device issuer
sed s/PKCS7/CERTIFICATE/ whole.p7b >windows.p7b
tar -c .
