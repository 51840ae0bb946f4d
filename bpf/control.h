/* What the loader and the kernel programs tell each other through maps. */
#pragma once

#include "bpf/layout.h"

#define MAX_PROCESSES 16384
#define MAX_LAYOUTS 256

/* Read-only once loaded, so the verifier removes whatever is switched off. */
struct settings {
    uint64_t period_ns;
    uint64_t cgroup_id; /* 0 for any */
    int32_t cgroup_hierarchy;
    uint32_t pid_namespace; /* the inode of pyebpf's own; 0 if that is the initial one */
    uint32_t follow_all;
    uint32_t native;
    uint32_t kernel;
    uint32_t counts_wall;
    uint32_t wanted_flags; /* if not 0, only samples with one of these enum sample_flag bits are sent */
    uint32_t timer_block;  /* one interrupt in every so many is skipped: see user/backend/bpf/timers.h */
    uint32_t wake_at;      /* the bytes waiting in the ring buffer that are worth waking the reader for */
};

/* Keyed by its pid in pyebpf's PID namespace. */
struct watched_process {
    uint64_t incarnation; /* the time at which it began, or was first watched */
    uint64_t code_salt;
    uint64_t attached_ns;          /* when its waiting began to count */
    uint64_t code_pages;           /* its executable pages when RECORD_UNKNOWN was last sent */
    struct python_anchors anchors; /* all 0 until a runtime is found */
    uint32_t layout;               /* an index into the map of layouts */
    uint32_t unused;
};
