#!/bin/sh
# Real QUIC sessions with nginx on a container's loopback, into all.pcapng and keys.log. A port is a
# case. It needs the image with Chromium.
set -eu

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=shop.test \
    -addext subjectAltName=DNS:shop.test -keyout ecdsa.pem -out ecdsa.pem 2>/dev/null
openssl req -x509 -newkey mldsa65 -nodes -subj /CN=shop.test -keyout mldsa.pem -out mldsa.pem 2>/dev/null
site() {
    echo "server { listen 127.0.0.1:$1 quic; ssl_certificate $2.pem; ssl_certificate_key $2.pem;"
    echo "$3 return 200 hello; }"
}
{
    echo 'daemon off; master_process off; pid pid; events {} http { access_log off;'
    for kind in client_body fastcgi proxy scgi uwsgi; do echo "${kind}_temp_path temp;"; done
    site 4101 ecdsa ''
    site 4102 ecdsa 'ssl_ecdh_curve prime256v1;'
    site 4103 mldsa ''
    site 4104 ecdsa 'ssl_ecdh_curve secp384r1;'
    site 4105 ecdsa 'quic_retry on;'
    echo '}'
} >nginx.conf
nginx -p "$PWD" -c nginx.conf -e nginx.log &
serving=$!
dumpcap -q -i lo -f udp -w - >all.pcapng 2>dumpcap.log &
capturing=$!

connect() {
    port=$1
    shift
    timeout "${patience:-60}" openssl s_client -quic -alpn h3 -keylogfile keys.log -msg \
        -connect "127.0.0.1:$port" "$@" </dev/null >"client-$port.log" 2>&1 || true
}
# dumpcap says that it captures before it does, and loses its last packets when it is stopped.
mark() {
    for _ in $(seq 100); do
        patience=0.3 connect "$1"
        tshark -r all.pcapng -Y "udp.port == $1" 2>/dev/null | grep -q . && return
    done
    cat ./*.log >&2
    return 1
}
browse() {
    key=$(openssl pkey -in ecdsa.pem -pubout -outform der | openssl dgst -sha256 -binary | base64)
    HOME=$PWD/home timeout 120 /usr/lib/chromium/chromium --headless --no-sandbox --no-zygote \
        --disable-gpu --disable-dev-shm-usage --disable-background-networking --no-first-run \
        --user-data-dir=home --ssl-key-log-file=browser.log \
        --host-resolver-rules='MAP shop.test 127.0.0.1, MAP * ~NOTFOUND' \
        --ignore-certificate-errors-spki-list="$key" \
        --origin-to-force-quic-on=shop.test:4101,shop.test:4102,shop.test:4105 \
        --dump-dom "file://$PWD/page.html" >chromium.log 2>&1
    cat browser.log >>keys.log
    rm -rf home
}

mark 1
connect 4103 -groups x25519
connect 4104 -groups x25519
printf '<img src="https://shop.test:%s/">' 4101 4102 4105 >page.html
browse
mark 2
kill "$capturing" "$serving"
wait
rm -rf temp
