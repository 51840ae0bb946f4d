#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "os/linux/live.h"
#include "os/linux/procfs.h"
#include "os/posix/posix.h"

#define SPANS_PER_CALL 256

static bool open_mem_file(struct live_process *live)
{
    descriptor_close(&live->mem_fd);
    live_change_task(live);
    live->mem_fd = procfs_open(live->task, "mem", O_RDONLY);
    return live->mem_fd >= 0;
}

static void release_mem_file(struct live_process *live)
{
    if (!descriptor_is_spare(live->mem_fd))
        descriptor_close(&live->mem_fd);
}

static bool read_mem_file(struct live_process *live, const struct process_span *span)
{
    if (span->size == 0)
        return true;
    if (span->address > INT64_MAX)
        return false;
    ssize_t got = live->mem_fd >= 0 ? pread(live->mem_fd, span->data, span->size, (off_t)span->address) : 0;
    /* The file stands for the memory of one program, and reads as empty after an exec. */
    if (got == 0 && open_mem_file(live))
        got = pread(live->mem_fd, span->data, span->size, (off_t)span->address);
    return got == (ssize_t)span->size;
}

/* The bytes read, which stop at the first address that cannot be; or -1. */
static ssize_t read_vectored(struct live_process *live, const struct process_span *spans, size_t count)
{
    struct iovec local[SPANS_PER_CALL];
    struct iovec remote[SPANS_PER_CALL];
    size_t remote_count = 0;
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){spans[i].data, spans[i].size};
        /* The kernel looks up each remote range afresh, so neighbours are cheaper as one. */
        if (i > 0 && spans[i - 1].address + spans[i - 1].size == spans[i].address)
            remote[remote_count - 1].iov_len += spans[i].size;
        else
            remote[remote_count++] = (struct iovec){(void *)(uintptr_t)spans[i].address, spans[i].size};
    }
    ssize_t got = process_vm_readv((pid_t)live->task, local, count, remote, remote_count, 0);
    if (got < 0 && errno == ESRCH) {
        if (live_change_task(live))
            return process_vm_readv((pid_t)live->task, local, count, remote, remote_count, 0);
        errno = ESRCH;
    }
    return got;
}

/* Settles at least the first span, and returns how many it did. */
static size_t read_some(struct live_process *live, struct process_span *spans, size_t count)
{
    ssize_t got = read_vectored(live, spans, count);
    if (got < 0 && errno != EFAULT)
        return count;
    size_t left = got < 0 ? 0 : (size_t)got;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].size > left)
            return i + 1;
        spans[i].was_read = true;
        left -= spans[i].size;
    }
    return count;
}

bool live_read_spans(struct process *process, struct process_span *spans, size_t count)
{
    struct live_process *live = live_of(process);
    for (size_t i = 0; i < count; i++)
        spans[i].was_read = live->uses_mem_file && !live->has_exited && read_mem_file(live, &spans[i]);
    if (live->uses_mem_file)
        release_mem_file(live);
    for (size_t done = 0; done < count && !live->uses_mem_file && !live->has_exited;)
        done += read_some(live, spans + done, MIN(count - done, SPANS_PER_CALL));

    bool is_same = live_is_same(live);
    bool read_all = true;
    for (size_t i = 0; i < count; i++) {
        spans[i].was_read &= is_same;
        read_all &= spans[i].was_read;
    }
    return read_all;
}

bool live_read(struct process *process, uint64_t address, void *data, size_t size)
{
    return live_read_spans(process, &(struct process_span){.address = address, .data = data, .size = size},
                           1);
}

bool live_probe_memory(struct live_process *live)
{
    /* Rights are checked before addresses, so to be told that this one is bad is a success. */
    char byte;
    if (read_vectored(live, &(struct process_span){.data = &byte, .size = 1}, 1) >= 0 || errno == EFAULT)
        return true;
    if (errno == ESRCH)
        return false;
    /* A seccomp filter may refuse the call where the file is allowed. */
    live->uses_mem_file = open_mem_file(live);
    int cause = errno;
    release_mem_file(live);
    errno = cause;
    return live->uses_mem_file;
}

static bool can_open_auxv(const struct live_process *live)
{
    int fd = procfs_open(live->task, "auxv", O_RDONLY);
    bool is_allowed = fd >= 0 || errno != EACCES;
    descriptor_close(&fd);
    return is_allowed;
}

/* At each exec the kernel leaves random bytes on the new stack, and says where in the auxiliary vector. */
uint64_t live_program_stamp(struct process *process)
{
    struct live_process *live = live_of(process);
    uint64_t random;
    if (live->stamp && live_read(process, live->stamp_address, &random, sizeof(random)) &&
        random == live->stamp)
        return random;
    live->stamp_address = live_auxv_value(live, AT_RANDOM);
    if (live->stamp_address && live_read(process, live->stamp_address, &live->stamp, sizeof(live->stamp)))
        return live->stamp;
    live->stamp = 0;
    /* CAP_SYS_PTRACE alone does not open another user's vector. The stack's place is random too, as a rule.
     */
    struct procfs_stat stat;
    bool is_hidden =
        !live->stamp_address && procfs_read_stat(process->pid, live->task, &stat) && live_is_same(live);
    return is_hidden && !can_open_auxv(live) ? stat.stack_start : 0;
}
