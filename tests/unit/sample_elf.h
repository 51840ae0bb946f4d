/* A small ELF library that passes for CPython 3.8.18. Each part is linked at SAMPLE_BASE plus its offset. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

#define SAMPLE_BASE UINT64_C(0x400000)
#define SAMPLE_BSS_SIZE 4096
#define SAMPLE_ADDRESS(member) (SAMPLE_BASE + offsetof(struct sample_elf, member))

/* Exported: `PyInterpreterState_Head` and `_PyRuntime`. Imported: `imported`. Local: `local`, at `data`. */
struct sample_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[4];
    Elf64_Dyn dynamic[4];
    Elf64_Sym symbols[5];
    uint32_t hash[16];
    char names[128];
    char text[128];
    _Alignas(8) uint8_t runtime[2048]; /* the writable segment starts here */
    uint8_t data[1 << 16];
};

/* The caller frees it. */
struct sample_elf *sample_elf_create(bool gnu_hash);
/* A descriptor of a nameless file with these contents. */
int sample_file(const void *data, size_t size);
