PROGRAMS += $(BUILD)/pqtls-client

$(BUILD)/pqtls-client: $(wildcard client/*.[ch] modules/*.[ch] browser/*.h meter/*.h) link/seed.h meter/cpu_wait.c meter/yardstick.c $(QUIC) | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $(filter %.c,$^) $(QUIC_LIBRARIES) -lssl -lcrypto -lpcap
