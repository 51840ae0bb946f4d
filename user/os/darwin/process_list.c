#include "os/darwin/kernel.h"
#include "os/process.h"
#include "os/process_operations.h"

bool process_list_all(struct vector *entries, struct error *error)
{
    struct vector processes = VECTOR_OF(struct kernel_process);
    bool is_listed = kernel_list_processes(&processes);
    for (size_t i = 0; i < processes.count; i++) {
        const struct kernel_process *process = vector_at(&processes, i);
        if (process->pid && !process->is_exiting)
            *(struct process_entry *)vector_push(entries) =
                (struct process_entry){process->pid, process->parent_pid};
    }
    vector_free(&processes);
    return is_listed || fail(error, ERROR_FAILED, "cannot list the processes");
}

void process_list_children(uint32_t pid, struct vector *pids)
{
    process_search_children(pid, pids);
}
