/* The headers and notes of an ELF core file, which may hold anything. */
#pragma once

#include "base/buffer.h"
#include "os/linux/mappings.h"

struct core_segment {
    struct process_region region; /* `file_offset` is where in the core its bytes are */
    uint64_t dumped_size;         /* the rest was left out */
    bool readable;
};

struct core_contents {
    uint32_t pid;
    enum image_cpu cpu;
    uint64_t entry_address;
    char arguments[81];
    struct vector segments; /* struct core_segment, by address */
    struct vector files;    /* struct mapping, by address; their paths point into `notes` */
    struct vector tids;     /* uint32_t */
    struct buffer notes;
};

/* The contents must be freed either way. */
bool core_contents_read(struct core_contents *contents, int fd, struct error *error);
void core_contents_free(struct core_contents *contents);

/* All or nothing. */
bool core_read_at(int fd, uint64_t offset, void *data, size_t size);
