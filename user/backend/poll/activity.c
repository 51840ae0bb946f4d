#include "backend/poll/activity.h"

#include "backend/poll/pacing.h"

/* Up to this many looks at a thread a second, every thread is looked at in every round. Past it, one that has
 * not run for a while is left alone until the process uses CPU time that the others do not account for. */
#define AFFORDABLE_LOOKS 8000
#define DORMANT_AFTER_NS NS_PER_SECOND
#define AUDIT_INTERVAL_NS (4 * NS_PER_MS)
#define AUDIT_SHARE 10

/* CPU time that samples have not covered is left to chance up to the first, and given up past the second. */
#define TOLERATED_TICKS 2
#define MOST_OWED_TICKS 8
#define MOST_OWED_NS (50 * NS_PER_MS)

struct survey {
    struct activity *activity;
    uint64_t now_ns;
    uint64_t ticks;
    bool has_any_tid;
    struct sighting_sink sink;
    uint64_t missed_ticks;
};

/* A thread that the system calls running may only be waiting for a CPU. So it gets the round's ticks as far
 * as its own clock bears them out, and as many again if it has used time that no round saw. */
static uint64_t draw_cpu_ticks(const struct survey *survey, struct thread_history *history)
{
    const struct activity *activity = survey->activity;
    int64_t period = (int64_t)activity->period_ns;
    int64_t ticks = (int64_t)survey->ticks;
    int64_t covered =
        (history->cpu_credit_ns + (int64_t)process_cpu_time_lag_ns(activity->process) + period) / period;
    int64_t overdue =
        activity->counts_waiting ? 0 : history->cpu_credit_ns / period - ticks - TOLERATED_TICKS;
    int64_t drawn = MAX(0, MIN(ticks, covered)) + MAX(0, MIN(ticks, overdue));
    history->cpu_credit_ns -= drawn * period;
    return (uint64_t)drawn;
}

void activity_take_back(const struct activity *activity, struct sighting *sighting)
{
    sighting->thread->history.cpu_credit_ns += (int64_t)(sighting->cpu_ticks * activity->period_ns);
    *sighting = (struct sighting){.thread = sighting->thread, .state = SIGHTED_BLOCKED};
}

static void write_off_credit(struct survey *survey, struct thread_history *history)
{
    int64_t period = (int64_t)survey->activity->period_ns;
    int64_t excess = (history->cpu_credit_ns - MAX(MOST_OWED_TICKS * period, (int64_t)MOST_OWED_NS)) / period;
    if (excess <= 0)
        return;
    history->cpu_credit_ns -= excess * period;
    if (!survey->activity->counts_waiting)
        survey->missed_ticks += (uint64_t)excess;
}

/* False if the thread certainly has not run since the last look. */
static bool update_usage(struct survey *survey, struct thread_history *history, struct thread_usage usage)
{
    bool has_moved = usage.cpu_ns != history->usage.cpu_ns || usage.runs != history->usage.runs;
    if (history->is_known && has_moved) {
        int64_t used_ns =
            usage.cpu_ns > history->usage.cpu_ns ? (int64_t)(usage.cpu_ns - history->usage.cpu_ns) : 0;
        history->cpu_credit_ns += used_ns;
        survey->activity->unexplained_cpu_ns -= used_ns;
        history->ran_ns = survey->now_ns;
    }
    history->usage = usage;
    return has_moved || !history->is_known || usage.runs == 0;
}

static void add_sighting(struct survey *survey, struct python_thread *thread, enum sighted_state state,
                         uint64_t cpu_ticks)
{
    if (survey->activity->counts_waiting || cpu_ticks > 0 || state == SIGHTED_GONE)
        survey->sink.take(survey->sink.context,
                          (struct sighting){.thread = thread, .state = state, .cpu_ticks = cpu_ticks});
}

static void look_at(struct survey *survey, struct python_thread *thread)
{
    struct process *process = survey->activity->process;
    struct thread_history *history = &thread->history;
    struct thread_usage usage;
    bool has_usage = process_thread_usage(process, thread->identity.tid, &usage);
    bool has_stayed_put = has_usage && !update_usage(survey, history, usage) && history->has_not_run;
    if (has_stayed_put && !survey->activity->counts_waiting)
        return;

    enum thread_activity state = process_thread_activity(process, thread->identity.tid);
    bool has_stayed_idle = has_stayed_put && history->was_idle;
    history->was_idle = state == THREAD_IDLE;
    history->has_not_run = history->was_idle || has_stayed_put;
    history->is_known = true;
    if (state == THREAD_GONE) {
        thread->has_ended = true;
        add_sighting(survey, thread, SIGHTED_GONE, 0);
    } else if (state == THREAD_RUNNING) {
        if (has_stayed_put)
            add_sighting(survey, thread, SIGHTED_WAKING, 0);
        else
            add_sighting(survey, thread, SIGHTED_RUNNING,
                         has_usage ? draw_cpu_ticks(survey, history) : survey->ticks);
        history->ran_ns = survey->now_ns;
    } else if (!has_stayed_idle) {
        add_sighting(survey, thread, SIGHTED_BLOCKED, 0);
    }
    write_off_credit(survey, history);
}

static bool is_dormant(const struct survey *survey, const struct thread_history *history)
{
    return history->is_known && history->was_idle && history->usage.runs != 0 &&
           (history->ran_ns == 0 || survey->now_ns - history->ran_ns > DORMANT_AFTER_NS);
}

/* False if the system cannot tell. */
static bool add_process_usage(struct activity *activity)
{
    uint64_t cpu_ns;
    if (!process_cpu_time(activity->process, &cpu_ns))
        return false;
    activity->unexplained_cpu_ns += (int64_t)(cpu_ns - activity->process_cpu_ns);
    activity->process_cpu_ns = cpu_ns;
    return true;
}

static void audit(struct survey *survey, const struct vector *threads)
{
    struct activity *activity = survey->activity;
    struct chore chore = chore_begin();
    for (size_t i = 0; i < threads->count && activity->unexplained_cpu_ns > 0; i++) {
        struct python_thread *thread = vector_at(threads, i);
        if (thread->history.is_skipped)
            look_at(survey, thread);
    }
    /* The rest went to threads that run no Python. A lasting deficit would hide the next to wake. */
    activity->unexplained_cpu_ns = 0;
    activity->next_audit_ns = chore_next_ns(chore, AUDIT_INTERVAL_NS, AUDIT_SHARE);
}

uint64_t activity_survey(struct activity *activity, const struct vector *threads, uint64_t now_ns,
                         uint64_t ticks, struct sighting_sink sink)
{
    struct survey survey = {.activity = activity, .now_ns = now_ns, .ticks = ticks, .sink = sink};
    struct python_thread *all = threads->items;
    for (size_t i = 0; i < threads->count && !survey.has_any_tid; i++)
        survey.has_any_tid = all[i].identity.tid != 0;

    /* The process's clock is read before its threads', so that what they use meanwhile raises no alarm. */
    bool is_audit = now_ns >= activity->next_audit_ns;
    bool looks_at_all = threads->count * (NS_PER_SECOND / activity->period_ns) <= AFFORDABLE_LOOKS ||
                        (is_audit && !add_process_usage(activity));
    for (size_t i = 0; i < threads->count; i++) {
        struct python_thread *thread = &all[i];
        thread->history.is_skipped = false;
        if (thread->has_ended || (!thread->identity.tid && survey.has_any_tid))
            continue;
        if (!thread->identity.tid)
            add_sighting(&survey, thread, SIGHTED_UNKNOWN, ticks);
        else if (looks_at_all || !is_dormant(&survey, &thread->history))
            look_at(&survey, thread);
        else
            thread->history.is_skipped = true;
    }
    if (is_audit && !looks_at_all)
        audit(&survey, threads);
    return survey.missed_ticks;
}
