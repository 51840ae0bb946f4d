# Unit tests: each tests/unit/test_*.c is a cmocka program, linked with the other files in that folder.

UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(filter tests/unit/test_%,$(UNIT_SOURCES)))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(UNIT_SOURCES)))
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: test-unit test-sanitized

$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -lcmocka $(LIBS) -o $@

test-unit: $(UNIT_PROGRAMS) ## Run the unit tests
	$(Q)for program in $^; do $$program > $$program.log 2>&1 || { cat $$program.log; exit 1; }; \
		printf '%-40s %s\n' $${program##*/} "$$(grep PASSED $$program.log)"; done

test-sanitized: ## Run the unit tests under ASan and UBSan
	$(Q)$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)' test-unit

-include $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
