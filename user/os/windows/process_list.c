#include "os/windows/live.h"

#define STATUS_INFO_LENGTH_MISMATCH ((NTSTATUS)0xc0000004)
#define FIRST_SNAPSHOT_SIZE (512U << 10)
#define MAX_SNAPSHOT_SIZE (256U << 20)

typedef SYSTEM_PROCESS_INFORMATION listed_process;

/* Gives the first process, or NULL. */
static const listed_process *take_snapshot(struct buffer *storage)
{
    for (ULONG size = FIRST_SNAPSHOT_SIZE; size <= MAX_SNAPSHOT_SIZE; size *= 2) {
        buffer_clear(storage);
        void *data = buffer_extend(storage, size);
        NTSTATUS status = NtQuerySystemInformation(SystemProcessInformation, data, size, NULL);
        if (status != STATUS_INFO_LENGTH_MISMATCH)
            return NT_SUCCESS(status) ? data : NULL;
    }
    return NULL;
}

static const listed_process *next_process(const listed_process *process)
{
    return process->NextEntryOffset ? (const void *)((const char *)process + process->NextEntryOffset) : NULL;
}

static const listed_process *find_process(const listed_process *first, uint32_t pid)
{
    while (first && HandleToULong(first->UniqueProcessId) != pid)
        first = next_process(first);
    return first;
}

/* A process keeps its parent's id when the parent ends, and a younger process may get that id. */
static bool is_child(const listed_process *process, const listed_process *parent)
{
    return parent && process != parent && process->InheritedFromUniqueProcessId == parent->UniqueProcessId &&
           process->CreateTime.QuadPart >= parent->CreateTime.QuadPart;
}

/* One with no threads has exited, and is listed only because someone has a handle to it. */
static bool is_alive(const listed_process *process)
{
    return process->UniqueProcessId && process->NumberOfThreads > 0;
}

bool process_list_all(struct vector *entries, struct error *error)
{
    struct buffer storage = {0};
    const listed_process *first = take_snapshot(&storage);
    for (const listed_process *process = first; process; process = next_process(process)) {
        uint32_t parent_pid = HandleToULong(process->InheritedFromUniqueProcessId);
        if (is_alive(process))
            *(struct process_entry *)vector_push(entries) = (struct process_entry){
                .pid = HandleToULong(process->UniqueProcessId),
                .parent_pid = is_child(process, find_process(first, parent_pid)) ? parent_pid : 0,
            };
    }
    bool is_listed = first != NULL;
    buffer_free(&storage);
    return is_listed || fail(error, ERROR_FAILED, "cannot list the processes");
}

/* Windows gives a console program this helper, as a child of its own. */
static bool is_console_host(const listed_process *process)
{
    static const wchar_t name[] = L"conhost.exe";
    return process->ImageName.Length == sizeof(name) - sizeof(*name) &&
           _wcsnicmp(process->ImageName.Buffer, name, COUNT_OF(name) - 1) == 0;
}

void process_list_children(uint32_t pid, struct vector *pids)
{
    struct buffer storage = {0};
    const listed_process *first = take_snapshot(&storage);
    const listed_process *parent = find_process(first, pid);
    for (const listed_process *process = first; process; process = next_process(process)) {
        if (is_alive(process) && is_child(process, parent) && !is_console_host(process))
            *(uint32_t *)vector_push(pids) = HandleToULong(process->UniqueProcessId);
    }
    buffer_free(&storage);
}

uint32_t live_delegate(struct process *process)
{
    struct vector children = VECTOR_OF(uint32_t);
    process_list_children(process->pid, &children);
    uint32_t pid = children.count == 1 ? *(uint32_t *)vector_at(&children, 0) : 0;
    vector_free(&children);
    return pid;
}
