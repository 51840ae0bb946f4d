/* The symbols that an ELF image exports, found as the loader finds them: through the dynamic section and a
 * hash table. This needs no section headers, and works in memory too. */
#pragma once

#include <elf.h>

#include "image/reader.h"

/* Link-time addresses; 0 where there is none. */
struct elf_dynamic {
    uint64_t symbols;
    uint64_t strings;
    uint64_t gnu_hash;
    uint64_t sysv_hash;
    uint32_t needed[256]; /* where the names of the libraries that it needs are, in `strings` */
    size_t needed_count;
};

struct elf_dynamic elf_dynamic_read(struct image *image, struct image_range section);
bool elf_dynamic_find(struct image *image, const struct elf_dynamic *dynamic, const char *name,
                      uint64_t *address);
/* Whether the name of a library that it needs starts with these bytes. */
bool elf_dynamic_needs(struct image *image, const struct elf_dynamic *dynamic, struct bytes start);

/* Whether its value is an address in this image. */
static inline bool elf_symbol_is_defined(const Elf64_Sym *symbol)
{
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           ELF64_ST_TYPE(symbol->st_info) != STT_TLS;
}
