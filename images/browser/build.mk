PROGRAMS += $(BUILD)/browser.so

$(BUILD)/browser.so: $(wildcard browser/*.[ch] modules/*.h meter/*.h) | $(BUILD)
	$(CC) $(CFLAGS) -shared -fPIC -Wl,-z,defs -o $@ $(filter %.c,$^)
