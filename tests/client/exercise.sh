#!/bin/bash
# Builds the client under the sanitizers, and runs the plan on standard input against loopback:
# OpenSSL's server is on port 4433, and on 4436 it wants a certificate. Nothing listens on 4434.
# Prints client.csv, then client.json.
set -euo pipefail
cd "$(mktemp -d)"
cat >plan
{
    make -s -C /project/images SANITIZE=1 BUILD="$PWD" "$PWD"/pqtls-{client,offers,compress}
    ./pqtls-offers legacy | grep 'kem.MLKEM768.513'
    ./pqtls-offers /absent.so 2>&1 | grep 'No such file' || [ "${PIPESTATUS[1]}" = 0 ]
    openssl req -x509 -quiet -newkey ML-DSA-44 -noenc -subj /CN=server -keyout key -out root.crt
    openssl req -x509 -quiet -newkey ed25519 -noenc -subj /CN=server -keyout ed.key -out ed.crt
    ./pqtls-compress ed.crt | grep '^[01] [1-9][0-9]*$'
    ./pqtls-compress /dev/null 2>&1 | grep 'no start line' || [ "${PIPESTATUS[1]}" = 0 ]
} >&2
cat root.crt key >identity.pem
truncate -s 40000 body

serve() {
    openssl s_server -WWW -quiet -groups mlkem768 -accept "127.0.0.1:$1" \
        -cert root.crt -key key "${@:2}" >/dev/null 2>&1 &
    until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do sleep 0.1; done
}
serve 4433
serve 4436 -Verify 1 -verify_return_error -CAfile root.crt

good=$'g\ts\tr\th\t1\t0\t1\t1\t0\t1\t0\t1\t0\t'
for bad in 'one field' $'g\ts\tr\th\t1' $'g\ts\tr\th\t1\t0\t1\t1\t0\t65\t0\t1\t0' $'\t\t\t\t\t' \
    "$good"{,resumed,resumed=2,unknown=1}; do
    status=0
    ./pqtls-client lo 127.0.0.1 1500 10240 1000000 <<<"$bad" 2>/dev/null || status=$?
    [ "$status" = 2 ]
done

./pqtls-client lo 127.0.0.1 1500 30700 600000000 <plan >&2
cat client.csv client.json
