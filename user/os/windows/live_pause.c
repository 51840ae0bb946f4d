/* Windows 11 ties a suspension to a handle, so that it ends when pyebpf does. Older systems have only the
 * plain kind. */
#include <inttypes.h>

#include "os/windows/live.h"

#define STATE_CHANGE_RIGHTS 0x1

enum state_change {
    CHANGE_SUSPEND,
    CHANGE_RESUME,
};

NTSTATUS NTAPI NtSuspendProcess(HANDLE process);
NTSTATUS NTAPI NtResumeProcess(HANDLE process);
typedef NTSTATUS NTAPI create_function(HANDLE *change, ACCESS_MASK access, void *attributes, HANDLE process,
                                       ULONG64 reserved);
typedef NTSTATUS NTAPI change_function(HANDLE change, HANDLE process, enum state_change kind, void *details,
                                       SIZE_T details_size, ULONG64 reserved);

static void *find_in_ntdll(const char *name)
{
    return GetProcAddress(GetModuleHandleW(L"ntdll.dll"), name);
}

static bool prepare(struct live_process *live)
{
    live->pause_handle =
        OpenProcess(PROCESS_SUSPEND_RESUME | PROCESS_SET_INFORMATION, FALSE, live->process.pid);
    create_function *create = find_in_ntdll("NtCreateProcessStateChange");
    HANDLE change;
    if (live->pause_handle && create &&
        NT_SUCCESS(create(&change, STATE_CHANGE_RIGHTS, NULL, live->pause_handle, 0)))
        live->state_change = change;
    return live->pause_handle != NULL;
}

static bool change_state(struct live_process *live, enum state_change kind)
{
    if (!live->state_change)
        return NT_SUCCESS((kind == CHANGE_SUSPEND ? NtSuspendProcess : NtResumeProcess)(live->pause_handle));
    change_function *change = find_in_ntdll("NtChangeProcessState");
    return NT_SUCCESS(change(live->state_change, live->pause_handle, kind, NULL, 0, 0));
}

/* A suspension is only a request. Asking for a thread's registers waits until it has stopped. */
static void wait_until_stopped(struct process *process)
{
    HANDLE thread = NULL;
    for (size_t count = 0; count < MAX_THREADS; count++) {
        thread = live_next_thread(process, thread, THREAD_GET_CONTEXT);
        if (!thread)
            return;
        CONTEXT registers = {.ContextFlags = CONTEXT_CONTROL};
        GetThreadContext(thread, &registers);
    }
    CloseHandle(thread);
}

bool live_pause(struct process *process, struct error *error)
{
    struct live_process *live = live_of(process);
    if (!live->is_paused)
        live->is_paused = (live->pause_handle || prepare(live)) && change_state(live, CHANGE_SUSPEND);
    if (live->is_paused) {
        wait_until_stopped(process);
        return true;
    }
    if (process_has_exited(process))
        return process_fail_exited(process->pid, error);
    fail(error, ERROR_PERMISSION, "cannot pause process %" PRIu32 ": access is denied", process->pid);
    return error_remedy(error, "Leave out --blocking, or run pyebpf as an administrator.");
}

void live_resume(struct process *process)
{
    struct live_process *live = live_of(process);
    if (live->is_paused)
        change_state(live, CHANGE_RESUME);
    live->is_paused = false;
}
