#include <signal.h>
#include <stdatomic.h>

#include "os/posix/posix.h"

static const int caught[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD, SIGPIPE, SIGXFSZ};

/* A handler has nowhere else to write, and dispositions belong to the whole process anyway. */
static struct {
    atomic_int requests[SIGNAL_REQUEST_COUNT];
    bool installed;
    struct sigaction inherited[COUNT_OF(caught)];
    sigset_t inherited_mask;
} state;

static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    enum signal_request request;
    switch (number) {
    case SIGINT:
        request = info->si_code == SI_USER || info->si_pid != 0 ? SIGNAL_TERMINATE : SIGNAL_INTERRUPT;
        break;
    case SIGTERM:
    case SIGHUP:
        request = SIGNAL_TERMINATE;
        break;
    case SIGUSR1:
        request = SIGNAL_SNAPSHOT;
        break;
    case SIGCHLD:
        request = SIGNAL_CHILD;
        break;
    default:
        return;
    }
    atomic_store(&state.requests[request], number);
}

void signals_install(void)
{
    if (state.installed)
        return;
    state.installed = true;

    /* SA_RESTART keeps a signal from failing a write. Sleeps and polls are cut short all the same. */
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP};
    sigemptyset(&action.sa_mask);
    sigset_t wanted;
    sigemptyset(&wanted);
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        sigaction(caught[i], NULL, &state.inherited[i]);
        bool under_nohup = caught[i] == SIGHUP && state.inherited[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(caught[i], &action, NULL);
        sigaddset(&wanted, caught[i]);
    }
    sigprocmask(SIG_UNBLOCK, &wanted, &state.inherited_mask);
}

void signals_restore(void)
{
    if (!state.installed)
        return;
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i], &state.inherited[i], NULL);
    sigprocmask(SIG_SETMASK, &state.inherited_mask, NULL);
}

int signals_take(enum signal_request request)
{
    return atomic_exchange(&state.requests[request], 0);
}

bool signals_pending(enum signal_request request)
{
    return atomic_load(&state.requests[request]) != 0;
}
