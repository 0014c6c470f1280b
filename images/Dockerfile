# The one image of the lab: client, link and server all run it. `make images` builds the stage
# `runtime`, from a context that holds images/, scenarios/algorithms.csv and host-ca.crt.
ARG BASE=debian:trixie-slim
# `cross` builds for ARCH, with compilers that run natively on BASE. Only the stage `packages` then
# runs under emulation, on ARCH_BASE.
ARG BUILD=native
ARG ARCH=arm64
ARG ARCH_BASE=arm64v8/debian:trixie-slim
# `cross-base` where ARCH_BASE is the stage `packages`, built earlier.
ARG RUNTIME_BASE=packages

FROM ${BASE} AS native-tools
RUN apt-get update \
 && apt-get install -y --no-install-recommends -o DPkg::Options::=--force-unsafe-io \
      cmake gcc libc6-dev libpcap0.8-dev libssl-dev make ninja-build

FROM native-tools AS source
# Behind a proxy that re-signs TLS, cargo must trust what the host trusts. No later stage sees this.
COPY host-ca.crt /tmp/
COPY images/ascon /tmp/ascon
# Removing cargo again is quicker than storing it in a layer. So Ascon is compiled here, for both
# machines: a static library needs no linker, only the other one's `core`.
RUN dpkg --add-architecture amd64 && dpkg --add-architecture arm64 \
 && apt-get update \
 && apt-get install -y --no-install-recommends -o DPkg::Options::=--force-unsafe-io \
      ca-certificates cargo \
 && cat /etc/ssl/certs/ca-certificates.crt >> /tmp/host-ca.crt \
 && export CARGO_HTTP_CAINFO=/tmp/host-ca.crt \
 && cargo info oqs-sys@0.11.0 \
 && cp /root/.cargo/registry/cache/*/oqs-sys-0.11.0*.crate /oqs-sys.crate \
 && echo "ac6d66ee528a895ce5cc08851698d109c5d7ee5d7a0b3b40d61550eda91e414f  /oqs-sys.crate" \
    | sha256sum --check \
 && cd /tmp/ascon \
 && other=$(if [ "$(uname -m)" = aarch64 ]; then echo amd64; else echo arm64; fi) \
 && apt-get download "libstd-rust-dev:$other" \
 && dpkg-deb --extract libstd-rust-dev_*.deb / \
 && cargo build --release --target x86_64-unknown-linux-gnu --target aarch64-unknown-linux-gnu \
 && for machine in x86_64 aarch64; do \
      install -D -t "/ascon/$machine" "target/$machine-unknown-linux-gnu/release/libpqtls_ascon.a"; \
    done \
 && cd /root/.cargo/registry/src/* \
 && cp ascon-aead-*/tests/data/ascon128.txt /ascon/ \
 && rm -r oqs-sys-* && mkdir /ascon/notices && cp --parents -t /ascon/notices */LICENSE* \
 && cd / \
 && apt-get purge -y --auto-remove cargo \
 && rm -rf /root/.cargo /tmp/ascon /usr/lib/rust*

FROM native-tools AS cross-tools
ARG ARCH
ARG MACHINE=aarch64
RUN dpkg --add-architecture "$ARCH" \
 && apt-get update \
 && apt-get install -y --no-install-recommends -o DPkg::Options::=--force-unsafe-io \
      "gcc-$(echo "$MACHINE" | tr _ -)-linux-gnu" \
      "libc6-dev:$ARCH" "libpcap0.8-dev:$ARCH" "libssl-dev:$ARCH" \
 && printf 'set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSTEM_PROCESSOR %s)\n' "$MACHINE" > /cross.cmake
ENV CC=${MACHINE}-linux-gnu-gcc CMAKE_TOOLCHAIN_FILE=/cross.cmake \
    PKG_CONFIG_LIBDIR=/usr/lib/${MACHINE}-linux-gnu/pkgconfig

FROM ${BUILD}-tools AS liboqs
COPY --from=source /oqs-sys.crate /src/
# OQS_DIST_BUILD compiles every optimised variant and picks one from the CPU's features at run time.
# Hundreds of files include immintrin.h, and parsing its AVX-512 part takes longer than compiling
# most of them. The stand-in leaves that part out where it is not enabled; the code is the same.
# HQC's multiplication, which is nearly all its time, takes a third less at -O2 than at liboqs's -O3.
# The library is stripped; a profile takes its functions' names from liboqs.symbols.
RUN mkdir /tmp/lean /tmp/crate \
 && printf '%s\n' '#ifdef __AVX512F__' '#include_next <immintrin.h>' '#else' \
      '#define _IMMINTRIN_H_INCLUDED' '#include <x86gprintrin.h>' '#include <smmintrin.h>' \
      '#include <wmmintrin.h>' '#include <avxintrin.h>' '#include <avx2intrin.h>' '#endif' \
      > /tmp/lean/immintrin.h \
 && tar -xzf /src/oqs-sys.crate -C /tmp/crate --strip-components=1 \
 && sed -i '1i add_compile_options($<$<BOOL:${ARCH_X86_64}>:-O2>)' \
      /tmp/crate/liboqs/src/kem/hqc/CMakeLists.txt \
 && cmake -S /tmp/crate/liboqs -B /tmp/liboqs -G Ninja -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_C_FLAGS='-pipe -isystem /tmp/lean' \
      -DCMAKE_INSTALL_PREFIX=/usr/local -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON \
      -DOQS_BUILD_ONLY_LIB=ON -DOQS_DIST_BUILD=ON \
      -DOQS_ENABLE_KEM_HQC=ON \
 && cmake --build /tmp/liboqs \
 && cmake --install /tmp/liboqs --strip \
 && ldconfig \
 && readelf --wide --syms /tmp/liboqs/lib/liboqs.so > /src/liboqs.symbols \
 && mkdir /src/liboqs-notices \
 && cd /tmp/crate/liboqs \
 && cp LICENSE.txt README.md /src/liboqs-notices/ \
 && find src -type f \( -iname 'LICENSE*' -o -iname 'NOTICE*' \) \
      -exec cp --parents -t /src/liboqs-notices {} + \
 && rm -r /tmp/lean /tmp/crate /tmp/liboqs
COPY --from=source /ascon /src/ascon

FROM liboqs AS programs
COPY scenarios/algorithms.csv /src/scenarios/
COPY images /src/images
RUN make -C /src/images -j"$(nproc)" install DESTDIR=/out

FROM ${BASE} AS native-base

FROM --platform=linux/${ARCH} ${ARCH_BASE} AS cross-base
# Read by QEMU alone. testbed/engine/images/arch.py says why this CPU.
ARG EMULATED_CPU=cortex-a72
ENV QEMU_CPU=${EMULATED_CPU}

FROM ${BUILD}-base AS packages
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      -o DPkg::Options::=--force-unsafe-io ethtool iproute2 libgoogle-perftools4t64 nginx openssl \
      tshark \
 && rm -r /var/lib/apt/lists/*

FROM ${RUNTIME_BASE} AS runtime
COPY --from=programs /out /
RUN ldconfig
ENV OPENSSL_CONF=/usr/local/etc/pqtls/openssl.cnf PQTLS_PROVIDER=/usr/local/lib/pqtls/bundled.so
USER nobody
WORKDIR /tmp

# For `make lint` and `make test` only. It comes last because the classic builder builds every
# stage that stands before its target.
FROM liboqs AS checks
RUN apt-get update \
 && apt-get install -y --no-install-recommends clang-format clang-tidy openssl valgrind
