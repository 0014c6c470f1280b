PROGRAMS += $(BUILD)/pqtls-offers

$(BUILD)/pqtls-offers: offers/main.c | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $< -lcrypto
