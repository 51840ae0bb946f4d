#include "os/linux/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/parse.h"
#include "os/posix/posix.h"

/* The kernel's PF_EXITING, PF_SIGNALED and PF_KTHREAD. */
#define TASK_FLAG_EXITING 0x4
#define TASK_FLAG_KILLED 0x400
#define TASK_FLAG_KERNEL_THREAD 0x200000

/* Numbered as in proc(5). */
enum stat_field {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_CODE_START = 26,
    STAT_STACK_START = 28,
    STAT_PENDING_SIGNALS = 31,
};

int procfs_open(uint32_t id, const char *name, int flags)
{
    char path[128];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", id, name);
    return open(path, flags | O_CLOEXEC);
}

bool procfs_read(uint32_t id, const char *name, size_t limit, struct buffer *out)
{
    buffer_clear(out);
    int fd = procfs_open(id, name, O_RDONLY);
    if (fd < 0)
        return false;
    ssize_t got = 0;
    char chunk[8192];
    while (out->size < limit && (got = read(fd, chunk, MIN(sizeof(chunk), limit - out->size))) > 0)
        buffer_add(out, chunk, (size_t)got);
    descriptor_close(&fd);
    return got >= 0;
}

bool procfs_reread(int fd, char *text, size_t capacity)
{
    ssize_t got = pread(fd, text, capacity - 1, 0);
    if (got == 0)
        errno = ESRCH;
    if (got <= 0)
        return false;
    text[got] = 0;
    return true;
}

bool procfs_list_ids(const char *folder, struct vector *ids)
{
    DIR *entries = opendir(folder);
    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        uint64_t id;
        if (parse_unsigned(entry->d_name, &id) && id <= UINT32_MAX)
            *(uint32_t *)vector_push(ids) = (uint32_t)id;
    }
    closedir(entries);
    return true;
}

bool procfs_list_tasks(uint32_t pid, struct vector *tids)
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%" PRIu32 "/task", pid);
    return procfs_list_ids(folder, tids);
}

bool procfs_parse_stat(const char *text, struct procfs_stat *stat)
{
    /* The name before it may hold spaces and brackets. */
    const char *name_end = strrchr(text, ')');
    if (!name_end || name_end[1] != ' ' || !name_end[2])
        return false;
    uint64_t fields[STAT_PENDING_SIGNALS + 1];
    const char *at = name_end + 3;
    for (int i = STAT_PARENT; i <= STAT_PENDING_SIGNALS; i++) {
        char *end;
        fields[i] = strtoull(at, &end, 10);
        if (end == at)
            return false;
        at = end;
    }
    *stat = (struct procfs_stat){
        .state = name_end[2],
        .parent_pid = (uint32_t)fields[STAT_PARENT],
        .is_kernel_thread = fields[STAT_FLAGS] & TASK_FLAG_KERNEL_THREAD,
        .is_exiting = fields[STAT_FLAGS] & (TASK_FLAG_EXITING | TASK_FLAG_KILLED) ||
                      fields[STAT_PENDING_SIGNALS] & 1U << (SIGKILL - 1),
        .cpu_ticks = fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME],
        .thread_count = fields[STAT_THREADS],
        .start_ticks = fields[STAT_START_TIME],
        .code_start = fields[STAT_CODE_START],
        .stack_start = fields[STAT_STACK_START],
    };
    return true;
}

bool procfs_read_stat(uint32_t pid, uint32_t tid, struct procfs_stat *stat)
{
    char name[32];
    snprintf(name, sizeof(name), "task/%" PRIu32 "/stat", tid);
    int fd = procfs_open(pid, name, O_RDONLY);
    char text[PROCFS_STAT_SIZE];
    bool was_read = fd >= 0 && procfs_reread(fd, text, sizeof(text)) && procfs_parse_stat(text, stat);
    descriptor_close(&fd);
    return was_read;
}

bool procfs_status_number(uint32_t id, const char *key, uint64_t *number)
{
    char heading[32];
    snprintf(heading, sizeof(heading), "\n%s:", key);
    struct buffer status = {0};
    /* The list of groups, which comes early, can be long. */
    const char *at =
        procfs_read(id, "status", 1 << 20, &status) ? strstr(buffer_string(&status), heading) : NULL;
    bool is_found = false;
    if (at) {
        at += strlen(heading);
        for (char *end; *at == '\t' || *at == ' '; at = end) {
            uint64_t value = strtoull(at, &end, 10);
            if (end == at)
                break;
            *number = value;
            is_found = true;
        }
    }
    buffer_free(&status);
    return is_found;
}
