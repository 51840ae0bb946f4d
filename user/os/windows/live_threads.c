/* Threads are asked about one at a time. A snapshot would describe every thread of the whole system. */
#include "os/clock.h"
#include "os/windows/live.h"

#define THREAD_SYSTEM_INFORMATION ((THREADINFOCLASS)40)
#define STATUS_NOT_IMPLEMENTED ((NTSTATUS)0xc0000002)
#define STATUS_INVALID_INFO_CLASS ((NTSTATUS)0xc0000003)

/* A few of the ticks by which CPU time advances. */
#define ACCOUNT_WINDOW_NS (50 * (int64_t)NS_PER_MS)

enum kernel_thread_state {
    STATE_READY = 1,
    STATE_RUNNING = 2,
    STATE_STANDBY = 3,
    STATE_TERMINATED = 4,
    STATE_DEFERRED_READY = 7,
};

/* CPU time comes in whole ticks, so one look cannot tell. A thread is called running until the time for
 * which it was called so has caught up with the time that it used. */
struct cpu_account {
    uint64_t checked_ns;
    uint64_t cpu_ns;
    int64_t credit_ns;
};

NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE thread, ACCESS_MASK access, ULONG attributes,
                               ULONG flags, HANDLE *next);

HANDLE live_next_thread(struct process *process, HANDLE previous, ACCESS_MASK access)
{
    HANDLE next;
    NTSTATUS status = NtGetNextThread(live_of(process)->handle, previous, access, 0, 0, &next);
    if (previous)
        CloseHandle(previous);
    return NT_SUCCESS(status) ? next : NULL;
}

/* A thread that has ended stays for as long as anyone has a handle to it. */
static bool has_ended(HANDLE thread)
{
    DWORD status;
    return !GetExitCodeThread(thread, &status) || status != STILL_ACTIVE;
}

bool live_list_threads(struct process *process, struct vector *threads, struct error *error)
{
    HANDLE thread = NULL;
    for (size_t count = 0; count < MAX_THREADS; count++) {
        thread = live_next_thread(process, thread, THREAD_QUERY_LIMITED_INFORMATION);
        if (!thread)
            break;
        DWORD tid = GetThreadId(thread);
        if (!has_ended(thread))
            *(struct process_thread *)vector_push(threads) = (struct process_thread){tid, tid};
    }
    if (thread)
        CloseHandle(thread);
    return !process_has_exited(process) || process_fail_exited(process->pid, error);
}

/* No handle is kept from one question to the next, so the id may by then be another process's. */
static HANDLE open_thread(uint64_t tid, ACCESS_MASK access)
{
    return tid <= UINT32_MAX ? OpenThread(access, FALSE, (DWORD)tid) : NULL;
}

bool live_thread_cpu_time(struct process *process, uint64_t tid, uint64_t *ns)
{
    HANDLE thread = open_thread(tid, THREAD_QUERY_LIMITED_INFORMATION);
    if (!thread)
        return false;
    FILETIME created, exited, system, user;
    bool is_known = GetProcessIdOfThread(thread) == process->pid && GetThreadId(thread) == tid &&
                    !has_ended(thread) && GetThreadTimes(thread, &created, &exited, &system, &user);
    CloseHandle(thread);
    if (is_known)
        *ns = ns_of_filetime(system) + ns_of_filetime(user);
    return is_known;
}

/* Notes where every thread stands, and gives the busy ones time to move on. */
static void open_accounts(struct live_process *live)
{
    live->cpu_accounts = MAP_OF(uint64_t, struct cpu_account);
    struct vector threads = VECTOR_OF(struct process_thread);
    live_list_threads(&live->process, &threads, &(struct error){0});
    for (size_t i = 0; i < threads.count; i++) {
        const struct process_thread *thread = vector_at(&threads, i);
        struct cpu_account *account = map_insert(&live->cpu_accounts, &thread->tid, NULL);
        account->checked_ns = clock_monotonic_ns();
        live_thread_cpu_time(&live->process, thread->tid, &account->cpu_ns);
    }
    vector_free(&threads);
    Sleep(ACCOUNT_WINDOW_NS / NS_PER_MS);
}

static enum thread_activity activity_by_cpu_time(struct live_process *live, uint64_t tid)
{
    uint64_t cpu_ns;
    if (!live_thread_cpu_time(&live->process, tid, &cpu_ns))
        return THREAD_GONE;
    if (live->cpu_accounts.count >= MAX_THREADS)
        map_free(&live->cpu_accounts);

    uint64_t now = clock_monotonic_ns();
    struct cpu_account *account = map_insert(&live->cpu_accounts, &tid, NULL);
    account->credit_ns =
        MIN(account->credit_ns + (int64_t)(cpu_ns - MIN(account->cpu_ns, cpu_ns)), ACCOUNT_WINDOW_NS);
    bool is_running = account->credit_ns > 0;
    if (is_running)
        account->credit_ns -= MIN((int64_t)(now - account->checked_ns), ACCOUNT_WINDOW_NS);
    account->checked_ns = now;
    account->cpu_ns = cpu_ns;
    return is_running ? THREAD_RUNNING : THREAD_IDLE;
}

static enum thread_activity activity_of_state(ULONG state)
{
    switch (state) {
    case STATE_READY:
    case STATE_RUNNING:
    case STATE_STANDBY:
    case STATE_DEFERRED_READY:
        return THREAD_RUNNING;
    case STATE_TERMINATED:
        return THREAD_GONE;
    default:
        return THREAD_IDLE;
    }
}

/* Returns false if the system does not implement the question. */
static bool ask_activity(const struct process *process, uint64_t tid, enum thread_activity *activity)
{
    *activity = THREAD_GONE;
    HANDLE thread = open_thread(tid, THREAD_QUERY_INFORMATION);
    if (!thread)
        return true;
    SYSTEM_THREAD_INFORMATION found = {0};
    NTSTATUS status =
        NtQueryInformationThread(thread, THREAD_SYSTEM_INFORMATION, &found, sizeof(found), NULL);
    CloseHandle(thread);
    if (NT_SUCCESS(status) && (uint64_t)found.ClientId.UniqueProcess == process->pid &&
        (uint64_t)found.ClientId.UniqueThread == tid)
        *activity = activity_of_state(found.ThreadState);
    return status != STATUS_NOT_IMPLEMENTED && status != STATUS_INVALID_INFO_CLASS;
}

enum thread_activity live_thread_activity(struct process *process, uint64_t tid)
{
    struct live_process *live = live_of(process);
    if (!live->lacks_thread_state) {
        enum thread_activity activity;
        if (ask_activity(process, tid, &activity))
            return activity;
        live->lacks_thread_state = true;
        open_accounts(live);
    }
    return activity_by_cpu_time(live, tid);
}
