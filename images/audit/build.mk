PROGRAMS += $(BUILD)/pqtls-audit

$(BUILD)/pqtls-audit: $(wildcard audit/*.[ch]) meter/clock.h $(QUIC) | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $(filter %.c,$^) $(QUIC_LIBRARIES) -lssl -lcrypto
