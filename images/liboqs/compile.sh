#!/bin/sh
# Compiles liboqs in two instalments, and installs it in /usr/local.
#   compile.sh tls    the algorithms that fit in a TLS handshake, for the lab
#   compile.sh rest   adds the others, for the bench, to the objects that `tls` has left
set -eu
source=/tmp/crate/liboqs
build=/tmp/liboqs

mkdir /tmp/crate
tar -xzf /src/oqs-sys.crate -C /tmp/crate --strip-components=1
# HQC's multiplication, nearly all its time, takes a third less at -O2 than at liboqs's -O3.
# shellcheck disable=SC2016 # CMake expands it.
sed -i '1i add_compile_options($<$<BOOL:${ARCH_X86_64}>:-O2>)' $source/src/kem/hqc/CMakeLists.txt

# OQS_DIST_BUILD compiles every optimised variant and picks one from the CPU's features at run time.
configure() {
    cmake -S $source -B $build -G Ninja -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_C_FLAGS='-pipe -isystem /src/liboqs' \
        -DCMAKE_INSTALL_PREFIX=/usr/local -DCMAKE_INSTALL_LIBDIR=lib -DBUILD_SHARED_LIBS=ON \
        -DOQS_BUILD_ONLY_LIB=ON -DOQS_DIST_BUILD=ON -DOQS_ENABLE_KEM_HQC=ON \
        -DOQS_ENABLE_KEM_CLASSIC_MCELIECE="$1" -DOQS_ENABLE_SIG_cross_rsdp_256_fast="$1"
}

if [ "$1" = tls ]; then
    configure OFF
else
    tar -xf /src/liboqs-objects.tar -C /
    configure ON
    # Every object depends on the header that lists the algorithms, but only the two files that
    # look an algorithm up by its name change with it. So only those are compiled again.
    find $source $build/include -type f -exec touch --date=2000-01-01 {} +
    touch $source/src/kem/kem.c $source/src/sig/sig.c
fi
cmake --build $build --target oqs
cmake --install $build --strip
ldconfig

if [ "$1" = tls ]; then
    # One file is quicker to store in a layer than thousands. This format keeps times exact.
    tar --format=posix -cf /src/liboqs-objects.tar -C / ${build#/}
    mkdir /src/liboqs-notices
    cd $source
    cp LICENSE.txt README.md /src/liboqs-notices/
    find src -type f \( -iname 'LICENSE*' -o -iname 'NOTICE*' \) \
        -exec cp --parents -t /src/liboqs-notices {} +
else
    # The library is stripped, so a profile takes its functions' names from this list.
    readelf --wide --syms $build/lib/liboqs.so >/src/liboqs.symbols
fi
rm -r /tmp/crate $build
