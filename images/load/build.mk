PROGRAMS += $(BUILD)/pqtls-load

LOAD_SHARED = $(patsubst %,client/%.c,block capture connection context plan threads) meter/core_times.c
$(BUILD)/pqtls-load: $(wildcard load/*.[ch] client/*.h meter/*.h) $(LOAD_SHARED) | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $(filter %.c,$^) -lssl -lcrypto -lpcap -lm
