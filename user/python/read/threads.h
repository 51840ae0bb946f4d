/* The threads of a Python process, each with its states in every interpreter. */
#pragma once

#include "base/buffer.h"
#include "python/read/snapshot.h"
#include "python/read/thread_ids.h"
#include "python/walker.h"

/* See backend/poll/gil_wait.h. */
struct gil_wait_history {
    bool is_open;              /* it was found waiting for the GIL, and nothing since has ruled that out */
    struct thread_usage usage; /* at that time */
    uint64_t ticks;            /* of the rounds since */
    uint64_t missed_ticks;     /* that passed beyond those while pyebpf was kept from running */
};

/* What sampling remembers of a thread from one round to the next. */
struct thread_history {
    bool is_known; /* the rest has been set */
    bool was_idle;
    bool has_not_run; /* since it was last idle */
    bool is_skipped;  /* in this round so far */
    struct thread_usage usage;
    uint64_t ran_ns;        /* when it was last found to have run; 0 if never */
    int64_t cpu_credit_ns;  /* CPU time that no sample stands for yet */
    uint64_t surveyed_tick; /* of the last round that considered it */

    /* See backend/poll/thread_time.h. */
    bool is_timed;   /* `counted_tick` has been set */
    bool is_blocked; /* in the kept sample */
    uint64_t counted_tick;
    struct buffer kept_sample; /* of a blocked thread; of any thread while waits for the GIL are captured */

    struct gil_wait_history gil_wait;
};

struct python_thread {
    struct thread_identity identity;
    struct vector states; /* struct walker_state */
    struct read_plan plan;
    uint64_t root_frames[4];      /* of its first states, when last seen */
    uint64_t reading_ns;          /* what its stack lately took to read */
    uint64_t labelled_reading_ns; /* the same, with its labels */
    uint32_t calm_readings;       /* see code_changes.h */
    bool is_alone;                /* in its process */
    bool has_ended; /* set by whoever finds out, so that a new thread with the same ids is seen as new */
    struct thread_history history;
};

struct thread_table {
    struct vector threads; /* struct python_thread, oldest first */
    struct thread_id_calibration calibration;
    struct vector list_heads;
};

struct thread_table thread_table_make(void);
/* Leaves an empty table that can be used again. */
void thread_table_free(struct thread_table *table);

struct thread_farewell {
    void (*call)(void *context, struct python_thread *thread); /* may be NULL */
    void *context;
};
/* Brings the table into line with a list of struct walker_state. True if threads or states came or went. */
bool thread_table_update(struct thread_table *table, struct process *process,
                         const struct python_runtime *runtime, const struct vector *states,
                         struct thread_farewell farewell);
/* Whether a thread or an interpreter has been added since. Costs one read. */
bool thread_table_is_stale(struct thread_table *table, struct process *process);
