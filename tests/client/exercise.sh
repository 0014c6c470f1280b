#!/bin/bash
# Builds the client under the sanitizers, and runs the plan on standard input against loopback:
# port 4433 is OpenSSL's server, and nothing listens on 4434. Prints client.csv, then client.json.
set -euo pipefail
cd "$(mktemp -d)"
cat >plan
{
    make -s -C /project/images SANITIZE=1 BUILD="$PWD" "$PWD/pqtls-client" "$PWD/pqtls-offers"
    ./pqtls-offers legacy | grep 'kem.MLKEM768.513'
    ./pqtls-offers /absent.so 2>&1 | grep 'No such file' || [ "${PIPESTATUS[1]}" = 0 ]
    openssl req -x509 -quiet -newkey ML-DSA-44 -noenc -subj /CN=server -keyout key -out root.crt
} >&2
openssl s_server -www -quiet -groups mlkem768 -accept 127.0.0.1:4433 \
    -cert root.crt -key key >/dev/null 2>&1 &
until (: </dev/tcp/127.0.0.1/4433) 2>/dev/null; do sleep 0.1; done

for bad in 'one field' $'g\ts\tr\th\t1' $'g\ts\tr\th\t1\t0\t1\t1\t0\t65\t0\t1\t0' $'\t\t\t\t\t'; do
    status=0
    ./pqtls-client lo 127.0.0.1 1500 10240 1000000 <<<"$bad" 2>/dev/null || status=$?
    [ "$status" = 2 ]
done

./pqtls-client lo 127.0.0.1 1500 30700 600000000 <plan >&2
cat client.csv client.json
