# The one image of the lab: client, link and server all run it. `make images` builds the stage
# `runtime`, from a context that holds images/, scenarios/algorithms.csv and host-ca.crt.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS source
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates cargo
# Behind a proxy that re-signs TLS, cargo must trust what the host trusts. No later stage sees this.
COPY host-ca.crt /tmp/
RUN cat /etc/ssl/certs/ca-certificates.crt >> /tmp/host-ca.crt \
 && CARGO_HTTP_CAINFO=/tmp/host-ca.crt cargo info oqs-sys@0.11.0 \
 && cp /root/.cargo/registry/cache/*/oqs-sys-0.11.0*.crate /tmp/oqs-sys.crate \
 && echo "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f  /tmp/oqs-sys.crate" \
    | sha256sum --check \
 && mkdir /crate \
 && tar -xzf /tmp/oqs-sys.crate -C /crate --strip-components=1

FROM ${BASE} AS liboqs
RUN apt-get update \
 && apt-get install -y --no-install-recommends cmake gcc libc6-dev libpcap0.8-dev libssl-dev make ninja-build
COPY --from=source /crate/liboqs /src/liboqs
# OQS_DIST_BUILD compiles every optimised variant and picks one from the CPU's features at run time.
# Classic McEliece takes long to compile and cannot be used in TLS.
RUN cmake -S /src/liboqs -B /tmp/liboqs -G Ninja -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_INSTALL_PREFIX=/usr/local -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON \
      -DOQS_BUILD_ONLY_LIB=ON -DOQS_DIST_BUILD=ON \
      -DOQS_ENABLE_KEM_HQC=ON -DOQS_ENABLE_KEM_CLASSIC_MCELIECE=OFF \
 && cmake --build /tmp/liboqs \
 && cmake --install /tmp/liboqs --strip \
 && ldconfig \
 && rm -r /tmp/liboqs

FROM liboqs AS programs
COPY scenarios/algorithms.csv /src/scenarios/
COPY images /src/images
RUN make -C /src/images -j"$(nproc)" install DESTDIR=/out

FROM ${BASE} AS packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ethtool iproute2 nginx openssl tshark \
 && rm -r /var/lib/apt/lists/*

FROM packages AS runtime
COPY --from=programs /out /
RUN ldconfig
ENV OPENSSL_CONF=/usr/local/etc/pqtls/openssl.cnf PQTLS_PROVIDER=/usr/local/lib/pqtls/bundled.so
USER nobody
WORKDIR /tmp

# For `make lint` and `make test` only. It comes last because the classic builder builds every
# stage that stands before its target.
FROM liboqs AS checks
RUN apt-get update \
 && apt-get install -y --no-install-recommends clang-format clang-tidy openssl
