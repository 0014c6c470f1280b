# Every image of pqtls. testbed/engine/images/image.py lists the stages that are images: `lab`,
# which client, link and server all run, and the extra ones, which are built on first use.
#
# pqtls builds each stage by itself, as soon as the stages that it names are built. A file goes only
# to the COPY that names it most closely, so `COPY images` leaves out images/bench, and a change
# there does not touch the lab. host-ca.crt holds the certificates that this machine trusts.
ARG BASE=debian:trixie-slim
# `cross` builds for ARCH, with compilers that run natively on BASE. Only the stages that descend
# from `cross-base` then run under emulation.
ARG BUILD=native
ARG ARCH=arm64
ARG ARCH_BASE=arm64v8/debian:trixie-slim

# ---- Compilers

FROM ${BASE} AS native-tools
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      cmake gcc libc6-dev libpcap0.8-dev libssl-dev make ninja-build

FROM native-tools AS cross-tools
ARG ARCH
ARG MACHINE=aarch64
RUN dpkg --add-architecture "$ARCH" \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      "gcc-$(echo "$MACHINE" | tr _ -)-linux-gnu" \
      "libc6-dev:$ARCH" "libpcap0.8-dev:$ARCH" "libssl-dev:$ARCH" \
 && printf 'set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR %s)\n' "$MACHINE" > /cross.cmake
ENV CC=${MACHINE}-linux-gnu-gcc CMAKE_TOOLCHAIN_FILE=/cross.cmake \
    PKG_CONFIG_LIBDIR=/usr/lib/${MACHINE}-linux-gnu/pkgconfig

# ---- The lab

# liboqs's makers publish its source in the crate oqs-sys.
FROM ${BASE} AS liboqs-source
COPY images/crates /src/crates
# Behind a proxy that re-signs TLS, cargo must trust what the host trusts. No image holds this file.
COPY host-ca.crt /
# The classic builder keeps a volume outside the layers, in which thousands of files can be slow.
VOLUME /tmp
RUN /src/crates/fetch oqs-sys 0.11.0 \
      ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f

FROM ${BUILD}-tools AS liboqs
VOLUME /tmp
COPY images/liboqs /src/liboqs
COPY --from=liboqs-source /oqs-sys.crate /src/
RUN /src/liboqs/compile.sh tls

FROM ${BUILD}-tools AS ngtcp2
VOLUME /tmp
COPY images/apt/backports images/ngtcp2/compile /src/
RUN /src/compile

FROM liboqs AS programs
COPY --from=ngtcp2 /out /usr/local
COPY scenarios/algorithms.csv /src/scenarios/
COPY images /src/images
# Other stages name these, so the line above leaves them out.
COPY images/provider /src/images/provider
COPY images/modules/module.h /src/images/modules/
RUN make -C /src/images -j"$(nproc)" install DESTDIR=/out

FROM ${BASE} AS native-base

FROM --platform=linux/${ARCH} ${ARCH_BASE} AS cross-base
# Read by QEMU alone. testbed/engine/images/arch.py says why this CPU.
ARG EMULATED_CPU=cortex-a72
ENV QEMU_CPU=${EMULATED_CPU}

FROM ${BUILD}-base AS packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      ethtool iproute2 nginx openssl tshark \
 && rm -r /var/lib/apt/lists/*
ENV OPENSSL_CONF=/usr/local/etc/pqtls/openssl.cnf PQTLS_PROVIDER=/usr/local/lib/pqtls/bundled.so
WORKDIR /tmp

FROM packages AS lab
COPY --from=programs /out /
RUN ldconfig
USER nobody

# ---- The bench: the lab with pqtls-bench, a profiler, Ascon and all of liboqs

FROM liboqs AS whole-liboqs
RUN /src/liboqs/compile.sh rest

FROM native-tools AS ascon
COPY host-ca.crt /tmp/
COPY images/ascon /tmp/ascon
# Removing cargo again is quicker than storing it in a layer. So Ascon is compiled here, for both
# machines: a static library needs no linker, only the other one's `core`.
RUN other=$(if [ "$(uname -m)" = aarch64 ]; then echo amd64; else echo arm64; fi) \
 && dpkg --add-architecture "$other" \
 && apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates cargo \
 && cat /etc/ssl/certs/ca-certificates.crt >> /tmp/host-ca.crt \
 && cd /tmp/ascon \
 && apt-get download "libstd-rust-dev:$other" \
 && dpkg-deb --extract libstd-rust-dev_*.deb / \
 && CARGO_HTTP_CAINFO=/tmp/host-ca.crt cargo build --release \
      --target x86_64-unknown-linux-gnu --target aarch64-unknown-linux-gnu \
 && for machine in x86_64 aarch64; do \
      install -D -t "/ascon/$machine" "target/$machine-unknown-linux-gnu/release/libpqtls_ascon.a"; \
    done \
 && cd /root/.cargo/registry/src/* \
 && cp ascon-aead-*/tests/data/ascon128.txt /ascon/ \
 && mkdir /ascon/notices && cp --parents -t /ascon/notices */LICENSE* \
 && cd / \
 && apt-get purge -y --auto-remove cargo \
 && rm -rf /root/.cargo /tmp/ascon /usr/lib/rust*

FROM whole-liboqs AS bench-program
COPY --from=ascon /ascon /src/ascon
COPY --from=programs /src/images /src/images
COPY images/bench /src/images/bench
RUN make -C /src/images install-bench DESTDIR=/out

FROM packages AS bench-packages
RUN apt-get update \
 && apt-get install -y --no-install-recommends libgoogle-perftools4t64 \
 && rm -r /var/lib/apt/lists/*

FROM bench-packages AS bench
COPY --from=programs /out /
COPY --from=bench-program /out /
RUN ldconfig
USER nobody

# ---- The compiler for a user's algorithm, and the same for both architectures

# PQClean's makers publish its source in the crate pqcrypto-mlkem. It has the usual hashes.
FROM liboqs-source AS pqclean-source
RUN /src/crates/fetch pqcrypto-mlkem 0.1.1 \
      eb14d207f3749e8a59a026c22ceaa72d70fff931cfbf4c8d9b08f3fc56dc6e60

FROM native-tools AS compiler
COPY --from=pqclean-source /pqcrypto-mlkem.crate /src/
COPY --from=liboqs /usr/local/include /usr/local/include
COPY images/provider /src/provider
COPY images/algorithm /src/algorithm
RUN /src/algorithm/install "$(uname -m)"
USER nobody

FROM native-tools AS both-tools
RUN if [ "$(uname -m)" = aarch64 ]; then set -- amd64 x86-64; else set -- arm64 aarch64; fi \
 && dpkg --add-architecture "$1" \
 && apt-get update \
 && apt-get install -y --no-install-recommends \
      "gcc-$2-linux-gnu" "libc6-dev:$1" "libssl-dev:$1"

FROM both-tools AS cross-compiler
COPY --from=compiler /src /src
COPY --from=compiler /usr/local/include /usr/local/include
RUN /src/algorithm/install x86_64 aarch64
USER nobody

# ---- The microcontroller: a compiler for Cortex-M, what it compiles, and an emulator

FROM native-tools AS microcontroller-tools
COPY images/firmware/toolchain /src/
RUN /src/toolchain

FROM microcontroller-tools AS microcontroller
COPY --from=pqclean-source /pqcrypto-mlkem.crate /src/
COPY images/algorithm /src/algorithm
COPY images/emulator /src/emulator
COPY images/firmware /src/firmware
RUN /src/firmware/install
USER nobody

# ---- Other TLS stacks. Go and rustls are each one module, which pqtls sends to the lab's containers

FROM ${BUILD}-tools AS go-tools
COPY images/apt/backports images/go/toolchain /src/
RUN /src/toolchain

FROM go-tools AS go-module
VOLUME /tmp
COPY images/modules/module.h /src/modules/
COPY images/go /src/go
RUN /src/go/compile

FROM ${BUILD}-base AS go
COPY --from=go-module /out /

FROM ${BUILD}-tools AS rustls-module
VOLUME /tmp
COPY host-ca.crt /
COPY images/rustls /src/rustls
RUN /src/rustls/compile

FROM ${BUILD}-base AS rustls
COPY --from=rustls-module /out /

# The lab with a browser, which reads its policies from a folder that can be written.
FROM packages AS chromium-packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends chromium \
 && rm -rf /var/lib/apt/lists/* /etc/chromium/policies \
 && ln -s /tmp/pqtls-client/browser/policies /etc/chromium/policies

FROM chromium-packages AS chromium
COPY --from=programs /out /
RUN ldconfig
USER nobody

# ---- The checks: what `make lint` and the tests need to compile and examine the C programs

FROM native-tools AS check-tools
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      clang-format clang-tidy libcapstone-dev libmbedtls-dev libunicorn-dev nginx openssl valgrind

FROM check-tools AS checks
COPY --from=whole-liboqs /usr/local /usr/local
COPY --from=ngtcp2 /out /usr/local
COPY --from=liboqs-source /oqs-sys.crate /src/
COPY --from=ascon /ascon /src/ascon
RUN ldconfig
