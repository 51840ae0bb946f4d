# Other kernels and CPUs, under QEMU.

.PHONY: test-kernels

test-kernels: interpreters packages-qemu ## Run the BPF tests on Linux 5.10, 6.1 and 6.12
	$(Q)$(HARNESS) $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/rigs/test_kernels.py
