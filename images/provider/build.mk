# The tests build the provider from a table of their own, too.
ALGORITHMS ?= ../scenarios/algorithms.csv

PROGRAMS += $(BUILD)/bundled.so
GENERATED += $(BUILD)/algorithm_table.h

$(BUILD)/algorithm_table.h: provider/table.awk $(ALGORITHMS) | $(BUILD)
	awk -f $^ > $@.part
	mv $@.part $@

# nodelete: liboqs keeps digests that it has fetched from OpenSSL, and unloading it would lose them.
$(BUILD)/bundled.so: $(wildcard provider/*.[ch]) $(BUILD)/algorithm_table.h
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -Wl,-z,defs,-z,nodelete \
	  -o $@ $(filter %.c,$^) -loqs -lcrypto
