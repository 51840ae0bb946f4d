#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/linux/procfs.h"
#include "os/process.h"
#include "os/process_operations.h"

/* Room for every PID there can be. */
#define MAX_CHILDREN_SIZE (32 << 20)

bool process_list_all(struct vector *entries, struct error *error)
{
    struct vector pids = VECTOR_OF(uint32_t);
    if (!procfs_list_ids("/proc", &pids))
        return fail(error, ERROR_FAILED, "cannot list the processes in /proc: %s", strerror(errno));
    for (size_t i = 0; i < pids.count; i++) {
        uint32_t pid = *(uint32_t *)vector_at(&pids, i);
        struct procfs_stat stat;
        if (procfs_read_stat(pid, pid, &stat) && !stat.is_kernel_thread)
            *(struct process_entry *)vector_push(entries) = (struct process_entry){pid, stat.parent_pid};
    }
    vector_free(&pids);
    return true;
}

static void add_children_of_thread(uint32_t pid, uint32_t tid, struct buffer *text, struct vector *pids)
{
    char name[32];
    snprintf(name, sizeof(name), "task/%" PRIu32 "/children", tid);
    if (!procfs_read(pid, name, MAX_CHILDREN_SIZE, text))
        return;
    char *end;
    for (const char *at = buffer_string(text);; at = end) {
        unsigned long child = strtoul(at, &end, 10);
        if (end == at)
            return;
        *(uint32_t *)vector_push(pids) = (uint32_t)child;
    }
}

void process_list_children(uint32_t pid, struct vector *pids)
{
    /* The file is an option of the kernel's. */
    if (access("/proc/thread-self/children", R_OK) != 0) {
        process_search_children(pid, pids);
        return;
    }
    struct vector tids = VECTOR_OF(uint32_t);
    struct buffer text = {0};
    procfs_list_tasks(pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        add_children_of_thread(pid, *(uint32_t *)vector_at(&tids, i), &text, pids);
    buffer_free(&text);
    vector_free(&tids);
}
