PROGRAMS += $(BUILD)/pqtls-offers

$(BUILD)/pqtls-offers: $(wildcard offers/*.[ch]) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^) -lcrypto
