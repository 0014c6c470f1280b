PROGRAMS += $(BUILD)/pqtls-compress

$(BUILD)/pqtls-compress: compress/main.c | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $< -lssl -lcrypto
