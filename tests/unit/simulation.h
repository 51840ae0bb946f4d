/* A process whose memory and threads a test sets by hand. It counts the reads and looks that it is asked for.
 */
#pragma once

#include "os/process_operations.h"
#include "python/layout.h"

#define BASE 0x100000
#define PAGE 4096
#define HOLE (BASE + 5 * PAGE)
#define THREADS 200

struct simulation {
    struct process base;
    uint8_t memory[8 * PAGE];
    size_t reads;
    void (*after_read)(struct simulation *simulation);

    struct thread_usage usages[THREADS + 1]; /* by tid */
    bool is_running[THREADS + 1];
    size_t looks;
};

/* The caller frees it. */
struct simulation *simulate(void);
/* Its memory begins at BASE, and lacks the page at HOLE. */
bool simulation_is_mapped(uint64_t address, size_t size);
/* The real layout of the Python that has this PY_VERSION_HEX. */
struct python_layout layout_of(uint32_t version);
