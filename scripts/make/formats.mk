# Embedding: user/X becomes "X.inc", its bytes as a C initialiser. Only POSIX tools, and no assembler tricks.

PAGE_INCLUDES := $(patsubst user/%,$(BUILD)/generated/%.inc,$(wildcard user/format/pages/*))

$(BUILD)/generated/%.inc: user/%
	$(call say,EMBED,$<)
	$(Q)mkdir -p $(@D)
	$(Q)od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' > $@

$(BUILD)/user/format/flamegraph.o $(BUILD)/user/format/html.o: $(PAGE_INCLUDES)

.PHONY: man test-formats

man: $(BUILD)/pyebpf.1 ## Write the man page, build/pyebpf.1

$(BUILD)/pyebpf.1: $(PROGRAM)
	$(call say,MAN,$@)
	$(Q)$(PROGRAM) --man > $@

test-formats: ready ## Check each format with its real reader, the pages in Chromium, and the completions
	$(Q)scripts/install-packages formats
	$(Q)$(PYTEST) tests/rigs/test_format_readers.py tests/rigs/test_format_pages.py tests/rigs/test_shells.py
