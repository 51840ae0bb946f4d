#include "native/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

/* A real name takes microseconds. */
#define MAX_CPU_NS (20 * NS_PER_MS)

struct demangling {
    char text[DEMANGLED_MAX_SIZE + 1];
    size_t size;
    sigjmp_buf give_up;
};

/* A short name can stand for an exponentially long one, and libiberty has no other way to be stopped. */
static void add_piece(const char *text, size_t size, void *context)
{
    struct demangling *state = context;
    size = MIN(size, DEMANGLED_MAX_SIZE - state->size);
    if (size) /* an empty piece may be NULL */
        memcpy(state->text + state->size, text, size);
    state->size += size;
    if (state->size == DEMANGLED_MAX_SIZE)
        siglongjmp(state->give_up, 1);
}

static bool run_rust(struct demangling *state, const char *name)
{
    if (sigsetjmp(state->give_up, false))
        return true;
    return rust_demangle_callback(name, DMGL_NO_OPTS, add_piece, state);
}

/* After "FG" or "DG" comes a count of lifetimes, which libiberty goes through even where it prints nothing.
 * So what could be a large count is spoiled. That is harmless in a hash; if it shows, the name is not used.
 */
static bool demangle_rust(struct buffer *out, const char *symbol)
{
    char name[DEMANGLED_MAX_SIZE + 1];
    snprintf(name, sizeof(name), "%s", symbol);
    bool is_spoiled = false;
    for (char *at = name; text_starts_with(name, "_R") && (at = strchr(at + 1, 'G'));) {
        if (strchr("FD", at[-1]) && at[1 + !!isdigit((unsigned char)at[1])] != '_') {
            *at = 'g';
            is_spoiled = true;
        }
    }
    struct demangling state = {0};
    if (!run_rust(&state, name) || (is_spoiled && (strstr(state.text, "Fg") || strstr(state.text, "Dg"))))
        return false;
    buffer_add(out, state.text, state.size);
    return true;
}

static void interrupt(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    if (info->si_code == SI_TIMER)
        siglongjmp(((struct demangling *)info->si_value.sival_ptr)->give_up, 1);
}

static bool run_cxx(struct demangling *state, const char *name, timer_t timer)
{
    if (sigsetjmp(state->give_up, true)) {
        timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
        return state->size == DEMANGLED_MAX_SIZE;
    }
    sigset_t alarm, blocked;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &blocked);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_CPU_NS}, NULL);
    bool is_done = cplus_demangle_v3_callback(name, DMGL_NO_OPTS, add_piece, state);
    timer_settime(timer, 0, &(struct itimerspec){0}, NULL);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    return is_done;
}

/* A C++ name can take exponential time before anything is printed, so a timer on this thread's CPU time ends
 * it. This demangler allocates nothing and takes no lock, so it can be left at any point. */
static bool demangle_cxx(struct buffer *out, const char *name)
{
    if (!text_starts_with(name, "_Z") && !text_starts_with(name, "_GLOBAL_"))
        return false;
    struct demangling state = {0};
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, .sigev_value.sival_ptr = &state};
    event._sigev_un._tid = gettid();
    timer_t timer;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_sigaction = interrupt, .sa_flags = SA_SIGINFO}, NULL);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    bool is_done = run_cxx(&state, name, timer);
    timer_delete(timer);
    if (is_done)
        buffer_add(out, state.text, state.size);
    return is_done;
}

/* Takes one "5numpy_" off a Cython name. */
static bool take_scope(const char **name, struct bytes *scope)
{
    char *text;
    unsigned long size = isdigit((unsigned char)**name) ? strtoul(*name, &text, 10) : 0;
    if (!size || size >= strlen(text) || text[size] != '_' || !text[size + 1])
        return false;
    *scope = bytes_of(text, size);
    *name = text + size + 1;
    return true;
}

/* "__pyx_pw_5numpy_6random_9Generator_13normal" is numpy.random.Generator.normal: scopes have their length
 * in front, and the last part has a serial number or none. */
static bool demangle_cython(struct buffer *out, const char *name)
{
    static const char *const kinds[] = {"__pyx_pw_", "__pyx_pf_", "__pyx_f_", "__pyx_gb_"};
    const char *rest = NULL;
    for (size_t i = 0; text_starts_with(name, "__pyx_") && !rest && i < COUNT_OF(kinds); i++) {
        const char *kind = strstr(name, kinds[i]); /* a fused function has "__pyx_fuse_0" before it */
        rest = kind ? kind + strlen(kinds[i]) : NULL;
    }
    if (!rest || !isdigit((unsigned char)*rest))
        return false;
    for (struct bytes scope; take_scope(&rest, &scope); buffer_add_byte(out, '.'))
        buffer_add(out, scope.data, scope.size);
    buffer_add_string(out, rest + strspn(rest, DECIMAL_DIGITS));
    return true;
}

/* Cython's C++ output has its own names inside those of C++: "_ZL", a length, the name, the parameters. */
static bool demangle_cython_in_cxx(struct buffer *out, char *name)
{
    if (!text_starts_with(name, "_Z"))
        return false;
    char *inner;
    unsigned long size = strtoul(name + 2 + (name[2] == 'L'), &inner, 10);
    if (size > strlen(inner) || !text_starts_with(inner, "__pyx_"))
        return false;
    char after = inner[size];
    inner[size] = '\0';
    bool is_done = demangle_cython(out, inner);
    inner[size] = after;
    return is_done;
}

void demangle(struct buffer *out, const char *symbol)
{
    char name[DEMANGLED_MAX_SIZE + 1];
    snprintf(name, sizeof(name), "%.*s", DEMANGLED_MAX_SIZE, symbol);
    name[strcspn(name, "@")] = '\0';
    if (demangle_rust(out, name))
        return;
    static const char *const suffixes[] = {".cold",      ".isra.", ".part.",     ".constprop.",
                                           ".lto_priv.", ".llvm.", ".localalias"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix != name)
            *suffix = '\0';
    }
    if (!demangle_cython(out, name) && !demangle_cython_in_cxx(out, name) && !demangle_cxx(out, name))
        buffer_add_string(out, name);
}
