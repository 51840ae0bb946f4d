/* What Wine cannot show, for a second build of pyebpf.exe that is linked with --wrap:
 *
 *   STAND_IN=32-bit    every process is a 32-bit one
 *   STAND_IN=state     threads have a state: $RUNNING_THREAD is running, and all others wait
 *   STAND_IN=stranger  the same, but the answers are about another process, as after an id's reuse
 *   STAND_IN=exit      the process is ended just before read number $READS */
#include <stdlib.h>

#include "os/windows/win32.h"

#define THREAD_SYSTEM_INFORMATION 40

__typeof__(NtQueryInformationProcess) __real_NtQueryInformationProcess, __wrap_NtQueryInformationProcess;
__typeof__(NtQueryInformationThread) __real_NtQueryInformationThread, __wrap_NtQueryInformationThread;

extern __typeof__(ReadProcessMemory) *__real___imp_ReadProcessMemory, *__wrap___imp_ReadProcessMemory;

static bool stands_in(const char *name)
{
    return strcmp(getenv("STAND_IN"), name) == 0;
}

static ULONG number(const char *name)
{
    return getenv(name) ? strtoul(getenv(name), NULL, 10) : 0;
}

NTSTATUS __wrap_NtQueryInformationProcess(HANDLE process, PROCESSINFOCLASS kind, void *answer, ULONG size,
                                          ULONG *used)
{
    if (kind != ProcessWow64Information || !stands_in("32-bit"))
        return __real_NtQueryInformationProcess(process, kind, answer, size, used);
    *(ULONG_PTR *)answer = 0x7efde000;
    return 0;
}

NTSTATUS __wrap_NtQueryInformationThread(HANDLE thread, THREADINFOCLASS kind, void *answer, ULONG size,
                                         ULONG *used)
{
    if (kind != THREAD_SYSTEM_INFORMATION || size != sizeof(SYSTEM_THREADS))
        return __real_NtQueryInformationThread(thread, kind, answer, size, used);
    ULONG_PTR pid = GetProcessIdOfThread(thread) + (stands_in("stranger") ? 4 : 0);
    ULONG_PTR tid = GetThreadId(thread);
    *(SYSTEM_THREADS *)answer = (SYSTEM_THREADS){
        .ClientId = {(HANDLE)pid, (HANDLE)tid},
        .State = tid == number("RUNNING_THREAD") ? StateRunning : StateWait,
    };
    return 0;
}

static BOOL WINAPI read_memory(HANDLE process, const void *address, void *data, SIZE_T size, SIZE_T *copied)
{
    static ULONG reads;
    if (stands_in("exit") && ++reads == number("READS")) {
        HANDLE target = OpenProcess(PROCESS_TERMINATE, FALSE, GetProcessId(process));
        TerminateProcess(target, 9);
        CloseHandle(target);
        WaitForSingleObject(process, INFINITE);
    }
    return __real___imp_ReadProcessMemory(process, address, data, size, copied);
}

__typeof__(ReadProcessMemory) *__wrap___imp_ReadProcessMemory = read_memory;
