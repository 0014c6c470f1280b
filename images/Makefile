# Builds the images' C programs. Each folder has a build.mk, which adds the lab's to PROGRAMS.
BUILD ?= /tmp/build
PREFIX = $(DESTDIR)/usr/local
CFLAGS ?= -O2
override CFLAGS += -std=gnu17 -D_GNU_SOURCE -Wall -Wextra -Werror -I$(BUILD)
# liboqs is there, where a cross compiler does not look by itself.
override CFLAGS += -idirafter /usr/local/include
ifdef SANITIZE
override CFLAGS += -g -fsanitize=address,undefined -fno-sanitize-recover=all
endif

.PHONY: all install lint
all:

# The QUIC client, for a program's prerequisites and for the end of its link command.
QUIC = $(wildcard quic/*.[ch])
QUIC_LIBRARIES = $(patsubst %,/usr/local/lib/lib%.a,ngtcp2_crypto_ossl ngtcp2 nghttp3)

PROGRAMS :=
GENERATED :=
include $(wildcard */build.mk)

all: $(PROGRAMS)

$(BUILD):
	mkdir -p $@

install: all
	install -D -t $(PREFIX)/bin $(filter-out %.so,$(PROGRAMS)) $(wildcard bin/*)
	install -D -m 644 -t $(PREFIX)/lib/pqtls $(filter %.so,$(PROGRAMS))
	install -D -m 644 -t $(PREFIX)/etc/pqtls $(wildcard etc/*)
	cp -P /usr/local/lib/liboqs.so* $(PREFIX)/lib/
	mkdir -p $(PREFIX)/share/doc
	cp -r $(addprefix /usr/local/share/doc/,ngtcp2 nghttp3) $(PREFIX)/share/doc/
	cp -r /src/liboqs-notices $(PREFIX)/share/doc/liboqs
	sed -n 's/^#define OQS_VERSION_TEXT "\(.*\)"/\1/p' /usr/local/include/oqs/oqsconfig.h \
	  > $(PREFIX)/share/doc/liboqs/VERSION
	chmod -R a+rX $(PREFIX)

C_FILES = $(wildcard */*.[ch] ../tests/support/*/*.[ch])
# The adapters need an api.h, and get that of the tests.
TOY_ALGORITHM = -I../tests/support/toy -DAPI_PREFIX= -DNIST_LEVEL=1
# The firmware is compiled for one algorithm at a time.
HYBRID = -DCLASSICAL -DPOST_QUANTUM -DRSA_BITS=2048 -DCURVE=MBEDTLS_ECP_DP_SECP256R1 \
  -DDIGEST=MBEDTLS_MD_SHA256
lint: $(GENERATED)
	clang-format --dry-run --Werror $(C_FILES)
	clang-tidy --quiet $(filter %.c,$(C_FILES)) -- $(CFLAGS) $(TOY_ALGORITHM) $(HYBRID)
	clang-tidy --quiet $(addprefix firmware/,nist.c curve.c rsa.c) -- $(CFLAGS) $(TOY_ALGORITHM) \
	  $(HYBRID) -DKEM
