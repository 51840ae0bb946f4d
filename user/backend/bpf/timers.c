#include "backend/bpf/timers.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/bpf/diagnosis.h"
#include "base/alloc.h"
#include "os/clock.h"
#include "os/posix/posix.h"

/* Keeps the phases that are hit from repeating block after block. */
#define DRIFT 0.99991

struct timer {
    int fd;            /* -1 for a CPU that is offline */
    uint64_t clock_ns; /* at the last refresh */
};

struct timers {
    int program_fd;
    uint64_t period_ns;
    int cpu_count;
    struct timer of_cpu[];
};

uint32_t timers_choose_block(void)
{
    static const uint32_t primes[] = {37, 41, 43, 47};
    return primes[clock_monotonic_ns() / NS_PER_US % COUNT_OF(primes)];
}

/* Gives 0 or an errno. */
static int start_one(struct timers *timers, int cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = timers->period_ns,
        .exclude_idle = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, timers->program_fd) != 0) {
        int cause = errno;
        close(fd);
        return cause;
    }
    timers->of_cpu[cpu] = (struct timer){.fd = fd};
    return 0;
}

struct timers *timers_start(int program_fd, uint32_t rate, uint32_t block, struct error *error)
{
    int cpu_count = MAX(libbpf_num_possible_cpus(), 1);
    struct timers *timers = xcalloc(1, sizeof(*timers) + (size_t)cpu_count * sizeof(struct timer));
    timers->program_fd = program_fd;
    timers->period_ns = (uint64_t)(DRIFT * NS_PER_SECOND / rate * (block - 1) / block);
    for (int cpu = 0; cpu < cpu_count; cpu++) {
        timers->of_cpu[timers->cpu_count++].fd = -1;
        int cause = start_one(timers, cpu);
        if (cause != 0 && cause != ENODEV) {
            diagnose_timer_failure(cause, error);
            timers_stop(timers);
            return NULL;
        }
    }
    return timers;
}

void timers_stop(struct timers *timers)
{
    for (int cpu = 0; timers && cpu < timers->cpu_count; cpu++)
        descriptor_close(&timers->of_cpu[cpu].fd);
    free(timers);
}

/* The kernel stops a timer for good when its CPU goes offline. Any other's clock runs, even while idle. */
static bool has_stopped(struct timer *timer)
{
    uint64_t before = timer->clock_ns;
    return read(timer->fd, &timer->clock_ns, sizeof(timer->clock_ns)) >= 0 && timer->clock_ns == before;
}

void timers_refresh(struct timers *timers)
{
    for (int cpu = 0; cpu < timers->cpu_count; cpu++) {
        struct timer *timer = &timers->of_cpu[cpu];
        if (timer->fd >= 0 && has_stopped(timer))
            descriptor_close(&timer->fd);
        if (timer->fd < 0)
            start_one(timers, cpu);
    }
}
