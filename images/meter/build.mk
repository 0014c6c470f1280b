PROGRAMS += $(BUILD)/meter.so $(BUILD)/pqtls-pulse $(BUILD)/pqtls-usage

$(BUILD)/meter.so: meter/server.c meter/cpu_wait.c meter/yardstick.c $(wildcard meter/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -shared -fPIC -Wl,-z,defs,-Bsymbolic -o $@ $(filter %.c,$^) -lssl

$(BUILD)/pqtls-pulse: meter/pulse.c meter/cpu_wait.c $(wildcard meter/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)

$(BUILD)/pqtls-usage: meter/from_outside.c meter/core_times.c meter/yardstick.c $(wildcard meter/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -o $@ $(filter %.c,$^)
