/* What only the file of an ELF image has: section headers and the full symbol table. `elf` may be NULL. */
#pragma once

#include <libelf.h>

#include "image/image.h"

/* NULL if the file has no usable section headers. The caller passes the result to elf_end. */
Elf *elf_sections_open(int fd, const Elf64_Ehdr *header);
/* Only sections that are loaded. `name` lacks the dot. */
bool elf_sections_find(Elf *elf, const char *name, struct image_range *range);
bool elf_sections_find_symbol(Elf *elf, const char *name, uint64_t *address);
