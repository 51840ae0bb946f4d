/* A file's .eh_frame and its index, checked before libdw interprets them.
 *
 * libdw believes what it reads: one damaged register number has it allocate gigabytes. So it is given a
 * private copy, and is only asked about functions whose instructions have been looked over. */
#pragma once

#include "native/elf_file.h"

struct eh_frame {
    uint8_t *image; /* a minimal ELF file around the copy, for libdw */
    size_t image_size;
    struct bytes data; /* within the image */
    uint64_t address;  /* of the data */
    uint64_t index_address;
    struct bytes index; /* sorted pairs: where a function starts, and where its entry is */
    size_t allowance;   /* bytes of large entries that may still be read */
};

struct code_range {
    uint64_t start;
    uint64_t size;
};

/* False, leaving an empty table, if the file has none that can be used. */
bool eh_frame_load(struct eh_frame *table, const struct elf_file *file);
void eh_frame_free(struct eh_frame *table);
/* The function around a link-time address. False if there is none, or its entry is not sound, or is
 * large and past the allowance. */
bool eh_frame_find(struct eh_frame *table, uint64_t address, struct code_range *function);
