# The table of CPython's offsets.

LAYOUT_TABLE := user/python/layout_table.inc

.PHONY: layouts

layouts: packages-build packages-test ## Measure CPython's headers again (fetches about 1 GB with micromamba)
	$(Q)mkdir -p $(BUILD)
	$(Q)$(HARNESS) $(PYTHON) -B scripts/layouts/generate.py > $(BUILD)/layout_table.inc
	$(Q)cp $(BUILD)/layout_table.inc $(LAYOUT_TABLE)
