/* The sections of an ELF file that source lines are read from. Their bytes live as long as the file. */
#pragma once

#include "native/elf_file.h"

enum debug_section {
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_LINE,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR_OFFSETS,
    DEBUG_STR,
    DEBUG_LINE_STR,
    DEBUG_SUPPLEMENT_STR, /* the .debug_str of the file that `dwz` made */
    DEBUG_SECTION_COUNT,
};

/* One that is missing or damaged is empty. Those of strings end in a zero byte. Offsets fit in 32 bits. */
struct debug_sections {
    struct bytes of[DEBUG_SECTION_COUNT];
    size_t total_size;
};

/* Whether there are line programs, and the sections are within the limit once inflated. Loads none. */
bool debug_sections_are_usable(const struct elf_file *file);
/* False if they are not usable. `supplement` may be NULL, and is left out if it would pass the limit. */
bool debug_sections_load(struct debug_sections *sections, const struct elf_file *file,
                         const struct elf_file *supplement);
/* The contents of .gnu_debugaltlink. */
struct bytes debug_sections_supplement_link(const struct elf_file *file);
