PROGRAMS += $(BUILD)/pqtls-link $(BUILD)/pqtls-probe

$(BUILD)/pqtls-link: link/emulator.c link/model.c link/outage.c link/common.c \
		$(wildcard link/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lm

$(BUILD)/pqtls-probe: link/probe.c link/play.c link/common.c $(wildcard link/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
