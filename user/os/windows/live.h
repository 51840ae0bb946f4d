/* A live Windows process, and the operations that are spread over this folder. Private to os/windows/. */
#pragma once

#include "base/map.h"
#include "os/process_operations.h"
#include "os/windows/win32.h"

#define MAX_THREADS 65536

struct live_process {
    struct process process;
    HANDLE handle; /* while it is open, the id is not given to another process */

    /* Where the system cannot tell a thread's state. */
    bool lacks_thread_state;
    struct map cpu_accounts; /* by thread id */

    HANDLE pause_handle; /* has the right to suspend; NULL until the first pause */
    HANDLE state_change; /* from Windows 11: holds the pause, and undoes it when closed */
    bool is_paused;
};

static inline struct live_process *live_of(struct process *process)
{
    return (struct live_process *)process;
}

/* A process that is being created may have none yet. */
bool live_read_environment_block(struct process *process, PEB *peb);
/* The UTF-8 form of a string whose characters are in the process; "" if unreadable. The caller frees it. */
char *live_read_string(struct process *process, UNICODE_STRING string);

bool live_list_modules(struct process *process, struct vector *modules, struct error *error);
struct file_identity live_module_identity(struct process *process, const struct process_module *module);
int live_open_module_file(struct process *process, const struct process_module *module);

/* Each thread in turn: closes `previous`, which is NULL at first, and gives the next or NULL. */
HANDLE live_next_thread(struct process *process, HANDLE previous, ACCESS_MASK access);
bool live_list_threads(struct process *process, struct vector *threads, struct error *error);
enum thread_activity live_thread_activity(struct process *process, uint64_t tid);
bool live_thread_cpu_time(struct process *process, uint64_t tid, uint64_t *ns);

bool live_pause(struct process *process, struct error *error);
void live_resume(struct process *process);

uint32_t live_delegate(struct process *process);
