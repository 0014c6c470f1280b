PROGRAMS += $(BUILD)/pqtls-client

$(BUILD)/pqtls-client: $(wildcard client/*.[ch]) | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $(filter %.c,$^) -lssl -lcrypto -lpcap
