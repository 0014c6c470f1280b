# Read after images/Makefile: make -C images -f Makefile -f ../tests/support/provider/harness.mk harness
HARNESS = ../tests/support/provider

.PHONY: harness
harness: $(BUILD)/bundled.so $(BUILD)/malformed $(BUILD)/handshake

$(BUILD)/malformed: $(HARNESS)/malformed.c $(HARNESS)/damage.c $(HARNESS)/harness.h | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -loqs -lcrypto

$(BUILD)/handshake: $(HARNESS)/handshake.c $(HARNESS)/harness.h | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $< -lssl -lcrypto
