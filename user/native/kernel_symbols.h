/* The names of the running kernel's functions. */
#pragma once

#include "base/intern.h"
#include "base/vector.h"

struct kernel_symbols {
    struct vector symbols;
    struct intern_table names;
};

struct kernel_function {
    const char *name;
    const char *module; /* "" for the kernel itself */
};

/* Reads a list in the form of /proc/kallsyms. False if it has no addresses, as when they are hidden. */
bool kernel_symbols_read(struct kernel_symbols *table, FILE *list);
void kernel_symbols_free(struct kernel_symbols *table);
bool kernel_symbols_find(const struct kernel_symbols *table, uint64_t address,
                         struct kernel_function *function);
/* Of a function whose name has this hash_bytes, or 0. Goes through them all. */
uint64_t kernel_symbols_address_of(const struct kernel_symbols *table, uint64_t name_hash);
