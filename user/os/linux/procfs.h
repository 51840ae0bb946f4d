/* Reading the files under /proc. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

/* Opens /proc/ID/NAME. Like all of these, it fails with errno set. */
int procfs_open(uint32_t id, const char *name, int flags);
/* Replaces the contents of `out` with the file's, up to `limit` bytes. */
bool procfs_read(uint32_t id, const char *name, size_t limit, struct buffer *out);
/* Reads a one-line file from its start, however often it was read before, and ends it with a zero byte. */
bool procfs_reread(int fd, char *text, size_t capacity);
/* Appends a uint32_t for each entry of a folder that is named by a number. */
bool procfs_list_ids(const char *folder, struct vector *ids);
bool procfs_list_tasks(uint32_t pid, struct vector *tids);

#define PROCFS_STAT_SIZE 1024

struct procfs_stat {
    char state;
    uint32_t parent_pid;
    bool is_kernel_thread;
    bool is_exiting; /* or about to: as a process ends, each of its threads is sent SIGKILL */
    uint64_t cpu_ticks;
    uint64_t thread_count;
    uint64_t start_ticks;
    /* Addresses; 0 or 1 without the right to read the process. */
    uint64_t code_start;
    uint64_t stack_start;
};
bool procfs_parse_stat(const char *text, struct procfs_stat *stat);
/* Of one thread, which unlike that of a process takes no longer to read when there are many. */
bool procfs_read_stat(uint32_t pid, uint32_t tid, struct procfs_stat *stat);

static inline bool procfs_stat_is_dead(const struct procfs_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

/* The last number on one line of a thread's status file, such as "Tgid". */
bool procfs_status_number(uint32_t id, const char *key, uint64_t *number);
