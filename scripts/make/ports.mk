# Windows and macOS, built on Linux. On a Mac, plain `make` builds for that Mac.

MINGW ?= x86_64-w64-mingw32
WINDOWS_MAKE = $(SUBMAKE) SYSTEM=windows BUILD=$(BUILD)/windows CC=$(MINGW)-gcc AR=$(MINGW)-ar \
	CPPFLAGS='-D_FILE_OFFSET_BITS=64 -D_WIN32_WINNT=0x0a00' LDFLAGS=-s CFLAGS=-O2
from_harness = $$($(HARNESS) $(PYTHON) -c "from harness import *; print($(1))")

# $(call macos_make,CPU,ZIG_TARGET,CONDA_PLATFORM). zig has Apple's headers; zlib is linked in statically.
macos_make = zig=$(call from_harness,conda_tool('zig')) && \
	zlib=$(call from_harness,conda_env('$(3)-zlib', 'zlib', platform='$(3)')) && \
	$(SUBMAKE) SYSTEM=darwin BUILD=$(BUILD)/macos/$(1) CC="$$zig cc -target $(2)" AR="$$zig ar" \
		CFLAGS='-O2 -g0' CPPFLAGS="-isystem $$zlib/include" LIBS_darwin="$$zlib/lib/libz.a" all

.PHONY: windows macos test-windows test-macos

windows: packages-mingw ## Cross-compile build/windows/pyebpf.exe
	$(Q)+$(WINDOWS_MAKE) all

macos: packages-test ## Cross-compile build/macos/arm64/pyebpf and build/macos/x86_64/pyebpf
	$(Q)+$(call macos_make,arm64,aarch64-macos.11.0,osx-arm64)
	$(Q)+$(call macos_make,x86_64,x86_64-macos.11.0,osx-64)

# The macOS port as a Linux program, with a simulation in place of the one file that calls the kernel.
sources_in = $(wildcard $(patsubst %,user/%/*.c,$(1)))
SIMULATED_SOURCES := tests/rigs/macos/kernel.c \
	$(filter-out user/os/darwin/kernel.c,$(call sources_in,$(PORTABLE_FOLDERS) $(FOLDERS_darwin)))

$(BUILD)/macos/simulated: $(SIMULATED_SOURCES:%.c=$(BUILD)/%.o)
	$(call say,LINK,$@)
	$(Q)mkdir -p $(@D) && rm -f $@.a && $(AR) qcs $@.a $^
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $@.a $(LIBS_darwin) -lm -o $@

test-macos: ready macos ## Test the macOS port in a simulated process
	$(Q)+$(SUBMAKE) $(BUILD)/macos/simulated
	$(Q)$(HARNESS) $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/rigs/test_macos.py

-include $(SIMULATED_SOURCES:%.c=$(BUILD)/%.d)

STAND_INS := NtQueryInformationProcess NtQueryInformationThread __imp_ReadProcessMemory

$(BUILD)/stand-ins.exe: $(MAIN_OBJECT) $(BUILD)/tests/rigs/windows/stand_ins.o $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(CC) $(LDFLAGS) $(STAND_INS:%=-Wl,--wrap=%) $^ $(LIBS) -o $@

test-windows: ready windows packages-wine ## Test pyebpf.exe on Windows interpreters, under Wine
	$(Q)+$(WINDOWS_MAKE) $(BUILD)/windows/stand-ins.exe
	$(Q)$(HARNESS) $(PYTHON) -m pytest -q $(PYTEST_FLAGS) tests/rigs/test_windows.py
