#!/bin/bash
# Builds the client under the sanitizers, and runs the orders on standard input against loopback:
# OpenSSL's server is on port 4433, and on 4436 it wants a certificate. Nothing listens on 4434.
# nginx has QUIC on 4437, and with a Retry on 4438. The meter is in every server.
# Prints a tar of the evidence.
set -euo pipefail
cd "$(mktemp -d)"
cat >plan
offers() {
    OPENSSL_CONF=/project/images/etc/openssl.cnf PQTLS_PROVIDER=$1 ./pqtls-offers "${@:2}" 3>&1
}
{
    make -s -C /project/images SANITIZE=1 BUILD="$PWD" "$PWD"/pqtls-{client,offers,compress,pulse} \
        "$PWD"/meter.so
    gcc -shared -fPIC -o tiny.so /project/tests/support/provider/tiny.c -lcrypto
    offers "$PWD/tiny.so" | grep 'kem.MLKEM768.513'
    offers "$PWD/tiny.so" kem Perch-1.5 10 | grep '^sizes 77 55 '
    offers "$PWD/tiny.so" kem x25519 10 | grep '^sizes 32 32 '
    offers "$PWD/tiny.so" sig mldsa44 10 | grep '^sizes 1312 2420 '
    offers /absent.so 2>&1 | grep 'No such file' || [ "${PIPESTATUS[1]}" = 0 ]
    openssl req -x509 -quiet -newkey ML-DSA-44 -noenc -subj /CN=server -keyout key -out root.crt
    openssl req -x509 -quiet -newkey ed25519 -noenc -subj /CN=server -keyout ed.key -out ed.crt
    ./pqtls-compress ed.crt | grep '^[01] [1-9][0-9]*$'
    ./pqtls-compress /dev/null 2>&1 | grep 'no start line' || [ "${PIPESTATUS[1]}" = 0 ]
} >&2
cat root.crt key >identity.pem
truncate -s 40000 body

metered() {
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $PWD/meter.so" PQTLS_METER=server.csv "$@"
}
serve() {
    metered openssl s_server -WWW -quiet -groups mlkem768 -accept "127.0.0.1:$1" \
        -cert root.crt -key key "${@:2}" >/dev/null 2>&1 &
    until (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; do sleep 0.1; done
}
serve 4433
serve 4436 -Verify 1 -verify_return_error -CAfile root.crt
{
    echo 'daemon off; master_process off; pid pid; events {} http { access_log off; root .;'
    printf '%s_temp_path temp;' client_body fastcgi proxy scgi uwsgi
    echo 'ssl_certificate root.crt; ssl_certificate_key key; ssl_ecdh_curve mlkem768;'
    echo 'server { listen 127.0.0.1:4437 quic; }'
    echo 'server { listen 127.0.0.1:4438 quic; quic_retry on; } }'
} >nginx.conf
metered nginx -p "$PWD" -c nginx.conf -e stderr >&2 &
until [ -s pid ]; do
    kill -0 $!
    sleep 0.1
done

setup=$'setup\tgroup=g\tsigalg=s\troot=r\thost_name=h'
for bad in 'one field' setup $'setup\tgroup=g' turn go $'\t\t\t' "$setup"$'\nturn\tlanes=65' \
    "$setup"$'\t'{,resumed,resumed=2,unknown=1}; do
    status=0
    ./pqtls-client 127.0.0.1 1500 10240 <<<"$bad" 2>/dev/null || status=$?
    [ "$status" = 2 ]
done

./pqtls-client 127.0.0.1 1500 30700 <plan >&2

# A stopped process misses its wakes as a paused container's does.
./pqtls-pulse
sleep 0.3
watcher=$(grep -l pqtls-pulse /proc/[0-9]*/comm | cut -d / -f 3 | sort -n | tail -n 1)
kill -STOP "$watcher" && sleep 1 && kill -CONT "$watcher" && sleep 0.5
./pqtls-pulse >pauses.txt
tar -c server.csv pauses.txt -C 0 client.csv client.json keys.log
