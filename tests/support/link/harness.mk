# Read after images/Makefile: make -C images -f Makefile -f ../tests/support/link/harness.mk harness
# The sanitizers are linked in, so that these programs also run in the lab's image.
override CFLAGS += -static-libasan -static-libubsan

.PHONY: harness
harness: $(BUILD)/model_test $(BUILD)/pqtls-link $(BUILD)/pqtls-probe $(BUILD)/pqtls-pulse

$(BUILD)/model_test: ../tests/support/link/model_test.c link/model.c link/outage.c \
		$(wildcard link/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lm
