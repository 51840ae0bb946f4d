/* The functions that an ELF file names. */
#pragma once

#include "native/eh_frame.h"

struct symbol {
    struct code_range range; /* its size is 0 if the file does not say */
    const char *name;        /* lives as long as the file */
    uint32_t rank;           /* among names for one address, the lowest is shown */
};

/* Appends struct symbol items from .symtab and .dynsym. The file may be NULL. */
void symbols_add(struct vector *symbols, const struct elf_file *file);
/* To be called before symbols_find. Keeps one name for each address. */
void symbols_sort(struct vector *symbols);
/* The symbol that covers the address, or else one of no size at `function_start`; otherwise NULL. */
const struct symbol *symbols_find(const struct vector *symbols, uint64_t address, uint64_t function_start);
/* Of an exported function. */
bool symbols_address_of(const struct elf_file *file, const char *name, uint64_t *address);
