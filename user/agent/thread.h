/* Threads and timed waits, on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/util.h"

/* Signals must reach the sampling loop, so other threads start with all blocked. Returns the mask to restore.
 */
sigset_t thread_block_signals(void);
/* Like allocation, this cannot fail. */
pthread_t thread_start(void *(*run)(void *), void *context);
/* False if it is still running at the deadline. */
bool thread_join_until(pthread_t thread, uint64_t deadline_ns);
/* May return sooner without cause. */
void thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);
