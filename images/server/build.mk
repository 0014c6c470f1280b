PROGRAMS += $(BUILD)/pqtls-server

$(BUILD)/pqtls-server: $(wildcard server/*.[ch] modules/*.[ch] meter/*.h) meter/cpu_wait.c meter/yardstick.c | $(BUILD)
	$(CC) $(CFLAGS) -pthread -o $@ $(filter %.c,$^)
