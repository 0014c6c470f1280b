#!/bin/sh
# Real sessions on a container's loopback, into all.pcapng and keys.log. A port is a case.
set -eu

for key in ed25519 rsa:3072; do
    openssl req -x509 -newkey "$key" -nodes -subj /CN=server \
        -keyout "${key%:*}.pem" -out "${key%:*}.pem" 2>/dev/null
done

until_true() {
    deadline=$(($(date +%s) + 60))
    while [ "$(date +%s)" -lt "$deadline" ]; do
        "$@" && return
        sleep 0.1
    done
    cat ./*.log >&2
    return 1
}
listens() { grep -qs ACCEPT "server-$1.log"; }
serve() {
    port=$1
    shift
    openssl s_server -www -cert ed25519.pem -accept "$port" "$@" >"server-$port.log" 2>&1 &
    servers="${servers:-} $!"
    until_true listens "$port"
}
request() {
    port=$1
    shift
    printf 'GET / HTTP/1.0\r\n\r\n' | timeout 60 openssl s_client -ign_eof -keylogfile keys.log \
        -connect "127.0.0.1:$port" "$@" >"client-$port.log" 2>&1 || true
}
# dumpcap says that it captures before it does, and loses its last packets when it is stopped.
marked() {
    request "$1"
    tshark -r all.pcapng -Y "tcp.port == $1" 2>/dev/null | grep -q .
}

serve 4001 -groups X25519MLKEM768 -cert rsa.pem
serve 4002 -tls1_2
serve 4003 -groups secp384r1
serve 4004 -record_padding 512
serve 4005
dumpcap -q -i any -w - >all.pcapng 2>dumpcap.log &
capturing=$!
until_true marked 1

request 4001 -servername "$(printf '=1+1\033[2J\t\n\013,"x')"
request 4002
request 4003 -groups x25519
request 4004 -record_padding 256
request 4005 -verify_return_error
timeout 2 openssl s_client -dtls -connect 127.0.0.1:4007 </dev/null >/dev/null 2>&1 || true

until_true marked 2
# shellcheck disable=SC2086 # A list of numbers.
kill "$capturing" $servers
wait
