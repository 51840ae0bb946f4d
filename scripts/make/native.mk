.PHONY: test-native

test-native: interpreters packages-native ## Unwind real libraries: numpy, zlib, sqlite3, Cython and C++
	$(Q)$(PYTEST) tests/rigs/test_native_libraries.py
