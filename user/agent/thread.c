#include "agent/thread.h"

#include <stdlib.h>
#include <string.h>

#include "os/posix/posix.h"

sigset_t thread_block_signals(void)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}

pthread_t thread_start(void *(*run)(void *), void *context)
{
    sigset_t previous = thread_block_signals();
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (failure) {
        fprintf(stderr, "pyebpf: cannot start a thread: %s\n", strerror(failure));
        quick_exit(1);
    }
    return thread;
}

bool thread_join_until(pthread_t thread, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    return pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0;
}

void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_of(deadline_ns);
    pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
