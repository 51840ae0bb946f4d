# The kernel programs: an object, then a skeleton that embeds it in the loader.

CLANG ?= clang
# Debian keeps it in sbin. Ubuntu's wrapper refuses to run unless it has the running kernel's copy.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
BPF_ARCH ?= $(if $(filter aarch64 arm64,$(shell uname -m)),arm64,x86)
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -O2 -g -ffreestanding -idirafter /usr/include -I. \
	-D__TARGET_ARCH_$(BPF_ARCH) -fdebug-prefix-map=$(CURDIR)=. \
	-Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers $(WERROR)
# Linux 5.10 refuses a loop that falls through into its own head, which is how clang likes to lay some out.
BPF_CODEGEN := -mllvm -disable-block-placement
SKELETON := $(BUILD)/generated/sampler.skel.h

$(BUILD)/bpf/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	$(call say,BPF,$<)
	$(Q)mkdir -p $(@D)
	$(Q)$(CLANG) $(BPF_CFLAGS) $(BPF_CODEGEN) -c $< -o $@.debug
	$(Q)$(BPFTOOL) gen object $@ $@.debug

$(SKELETON): $(BUILD)/bpf/sampler.bpf.o
	$(call say,SKELETON,$@)
	$(Q)mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name sampler_bpf > $@

$(filter $(BUILD)/user/backend/bpf/%,$(OBJECTS)): $(SKELETON)
