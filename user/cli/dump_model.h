/* What `pyebpf dump` found, as plain data: dump_capture.c fills it in and dump_print.c spells it out. */
#pragma once

#include "base/buffer.h"
#include "base/intern.h"
#include "native/native.h"
#include "python/locate.h"

/* Every string here is valid UTF-8, and belongs to the dump. */

struct dump_local {
    const char *name;
    const char *repr;
    uint64_t address;
    bool is_argument;
};

struct dump_frame {
    const char *name;
    const char *filename; /* "" for a marker such as [truncated] */
    const char *short_filename;
    const char *module; /* the library of a native frame; or NULL */
    int line;           /* 0 if unknown */
    /* Its part of the dump's `locals`. */
    size_t first_local;
    size_t local_count;
};

struct dump_task {
    const char *kind; /* "task" or "greenlet"; NULL in a real thread */
    uint64_t address;
    uint64_t awaiter; /* the address of a task that awaits it, or 0 */
    const char *awaiter_name;
};

/* With --async, also a task. */
struct dump_thread {
    struct dump_task task;
    uint64_t thread_id;
    uint64_t tid;     /* 0 if unknown */
    const char *name; /* or NULL */
    uint32_t interpreter;
    bool is_active;
    bool owns_gil;
    bool is_collecting;
    struct vector frames; /* struct dump_frame, leaf first */
};

struct dump_process {
    uint32_t pid;
    uint32_t parent_pid; /* 0 for one that was asked for by its id */
    const char *command_line;
    const char *executable;
    struct python_version_text version;
    struct vector threads; /* struct dump_thread */
};

struct dump_options {
    bool locals;
    bool async;
    bool blocking;
    bool full_filenames;
    bool is_core;
    struct native *native; /* or NULL */
};

struct dump {
    struct dump_options options;
    struct vector processes; /* struct dump_process */
    struct vector locals;    /* struct dump_local */
    struct intern_table strings;
    size_t frame_count;
    uint64_t local_reads;
};

struct dump dump_make(struct dump_options options);
void dump_free(struct dump *dump);
void dump_process_free(struct dump_process *process);
/* The dump's own copy, made valid. */
const char *dump_string(struct dump *dump, const char *text);

/* Adds a process, unless it fails. */
bool dump_capture(struct dump *dump, struct process *process, const struct python_runtime *runtime,
                  uint32_t parent_pid, struct error *error);

void dump_print_text(const struct dump *dump, FILE *stream);
void dump_print_json(const struct dump *dump, FILE *stream);
