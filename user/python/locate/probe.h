/* Tests whether memory holds what CPython would keep there. The process runs on meanwhile. */
#pragma once

#include "bpf/layout.h"
#include "os/process.h"

struct probe {
    struct process *process;
    const struct python_layout *layout;
    uint32_t reads_left; /* after which every test fails */
};

enum interpreters_state {
    INTERPRETERS_BROKEN,
    INTERPRETERS_EMPTY, /* none, or none with a thread: CPython has not started, or has finished */
    INTERPRETERS_LIVE,
};

struct interpreters {
    enum interpreters_state state;
    uint32_t count;
    uint64_t oldest;
};

bool probe_word(struct probe *probe, uint64_t address, uint64_t *word);

/* Follows the list whose first pointer is at `head`, and each interpreter's threads. */
struct interpreters probe_interpreters(struct probe *probe, uint64_t head);
bool probe_has_thread(struct probe *probe, uint64_t interpreter, uint64_t thread);
/* Whether the thread state leads to a frame with a code object. */
bool probe_runs_code(struct probe *probe, uint64_t thread);
/* Whether the word at `address` points to a dict. */
bool probe_holds_dict(struct probe *probe, uint64_t address);
