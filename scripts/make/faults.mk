# pyebpf under abuse.

.PHONY: test-faults

test-faults: interpreters packages-qemu ## Test corrupt targets, full buffers, low limits and offline CPUs
	$(Q)$(PYTEST) tests/rigs/test_faults.py
