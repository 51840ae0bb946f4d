#include "os/clock.h"
#include "os/posix/posix.h"

#include <errno.h>
#include <time.h>

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return timespec_ns(time);
}

uint64_t clock_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t clock_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t clock_own_cpu_ns(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

bool clock_sleep_until(uint64_t monotonic_ns)
{
    /* macOS has no sleep until an absolute time, and refuses very long ones. */
    const uint64_t longest_ns = 3600 * NS_PER_SECOND;
    for (uint64_t now = clock_monotonic_ns(); now < monotonic_ns; now = clock_monotonic_ns()) {
        struct timespec duration = timespec_of(MIN(monotonic_ns - now, longest_ns));
        if (nanosleep(&duration, NULL) != 0 && errno == EINTR)
            return false;
    }
    return true;
}
