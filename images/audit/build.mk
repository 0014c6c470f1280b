PROGRAMS += $(BUILD)/pqtls-audit

$(BUILD)/pqtls-audit: $(wildcard audit/*.[ch]) meter/clock.h | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lssl -lcrypto
