ASCON = /src/ascon/$(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))/libpqtls_ascon.a

# -rdynamic lets heap.c and liboqs.c stand in for functions that the libraries call.
# Without -z now, the loader's own frames would be in the first stack that is measured.
$(BUILD)/pqtls-bench: $(wildcard bench/*.[ch] client/*.h meter/*.h) meter/yardstick.c \
    meter/cpu_wait.c client/context.c client/connection.c | $(BUILD)
	$(CC) $(CFLAGS) -pthread -rdynamic -Wl,-z,now -o $@ $(filter %.c,$^) $(ASCON) \
	  -loqs -lssl -lcrypto

# Addresses and names of liboqs's functions. Those in assembler have no type, like the labels within
# them, and are told from those by their names.
$(BUILD)/liboqs.symbols: /src/liboqs.symbols | $(BUILD)
	awk '$$7 != "UND" && ($$4 == "FUNC" || $$4 == "NOTYPE" && $$8 ~ /^(PQ|pqcrystals|Keccak)|_avx/) \
	  { print $$2, $$8 }' $< | LC_ALL=C sort -u > $@

# What the bench's image adds to the lab's. Its liboqs has every algorithm, and replaces the lab's.
.PHONY: install-bench
install-bench: $(BUILD)/pqtls-bench $(BUILD)/liboqs.symbols
	install -D -t $(PREFIX)/bin $<
	install -D -m 644 -t $(PREFIX)/share/pqtls /src/ascon/ascon128.txt $(BUILD)/liboqs.symbols
	mkdir -p $(PREFIX)/lib $(PREFIX)/share/doc
	cp -P /usr/local/lib/liboqs.so* $(PREFIX)/lib/
	cp -r /src/ascon/notices $(PREFIX)/share/doc/ascon
	chmod -R a+rX $(PREFIX)
