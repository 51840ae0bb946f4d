#include "session/session.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "os/clock.h"
#include "os/signals.h"
#include "session/async.h"
#include "session/intake.h"
#include "session/memory.h"
#include "session/stalls.h"

struct session {
    struct session_options options;
    struct cgroup *cgroup;
    struct child *child;
    struct sampler *sampler;
    struct targets targets;
    struct stack_builder builder;
    struct intake intake;
    struct sources sources;
    uint64_t end_ns; /* 0 until it has finished */
};

/* --mode all means those that the backend can give. Unless one was named first, memory goes without a word.
 * What this backend refuses takes BPF, and its own remedy gives only the other way out. */
static struct sampler *create_poll_sampler(struct sampler_options *options, struct sampler_sink sink,
                                           bool needs_only_sudo, struct error *error)
{
    if (options->takes_any_metrics && !(METRIC_BIT(options->metrics.first) & MEMORY_METRICS))
        options->metrics.all &= ~MEMORY_METRICS;
    struct sampler *sampler = poll_sampler_create(options, sink, error);
    if (!sampler && error->kind == ERROR_UNSUPPORTED) {
        struct error refusal = *error;
        error_remedy(error, "%s %s",
                     needs_only_sudo ? "Add --sudo, for BPF." : "Run pyebpf doctor to see what BPF takes.",
                     refusal.remedy);
    }
    return sampler;
}

static struct sampler *create_sampler(struct session *session, struct error *error)
{
    struct sampler_options *options = &session->options.sampling;
    struct sampler_sink sink = {intake_deliver, &session->intake};
    if (session->options.backend == BACKEND_USER)
        return create_poll_sampler(options, sink, false, error);
    struct sampler_options at_start = *options;
    at_start.is_launching = session->child != NULL;
    struct sampler *sampler = bpf_sampler_create(&at_start, sink, error);
    if (!sampler)
        error_context(error, "cannot sample in the kernel");
    if (sampler || session->options.backend == BACKEND_BPF)
        return sampler;

    struct error cause = *error;
    bool needs_only_sudo = cause.kind == ERROR_PERMISSION && session->options.offers_sudo;
    sampler = create_poll_sampler(options, sink, needs_only_sudo, error);
    if (sampler && needs_only_sudo)
        log_notice(
            options->log,
            "using the userspace backend; with --sudo, BPF gives exact stacks at a fraction of the cost");
    else if (sampler)
        log_notice(options->log, "using the userspace backend: %s. %s", cause.message, cause.remedy);
    return sampler;
}

static bool choose_scope(struct session *session, struct error *error)
{
    const struct session_target *target = &session->options.target;
    if (target->cgroup || target->container) {
        session->cgroup = target->cgroup ? cgroup_open(target->cgroup, error)
                                         : cgroup_open_container(target->container, error);
        if (!session->cgroup)
            return false;
    }
    session->options.sampling.named_count = target->pid_count;
    session->options.sampling.cgroup = session->cgroup;
    session->options.sampling.follow_all = target->all || session->cgroup;
    return true;
}

/* A mistyped pid should be the first and only thing that the user hears of. */
static bool check_pids(const struct session_target *target, struct error *error)
{
    for (size_t i = 0; i < target->pid_count; i++) {
        struct process *process = process_open(target->pids[i], error);
        if (!process)
            return false;
        process_close(process);
    }
    return true;
}

/* A profile does not offer a metric that none of the targets so far could give. */
static struct metric_choice metrics_given(const struct session *session, struct metric_choice wanted)
{
    struct metric_choice given = metrics_narrow(wanted, session->targets.possible_metrics);
    return given.all ? given : wanted;
}

static void begin_profile(struct session *session)
{
    stack_builder_begin(&session->builder, session->options.sampling.metrics, session->options.sampling.rate);
    session->builder.profile->info.metrics = metrics_given(session, session->builder.metrics);
    if (session->options.timeline)
        profile_set_resolution(session->builder.profile, RESOLUTION_EXACT);
}

static bool add_targets(struct session *session, struct error *error)
{
    const struct session_target *target = &session->options.target;
    if (session->child)
        return targets_add_launched(&session->targets, child_pid(session->child), error) &&
               child_release(session->child, error);
    if (session->options.sampling.follow_all)
        return targets_add_all(&session->targets, error);
    for (size_t i = 0; i < target->pid_count; i++)
        if (!targets_add_running(&session->targets, target->pids[i], error))
            return false;
    return true;
}

static bool prepare_native(struct session *session, struct error *error)
{
    const struct sampler_options *options = &session->options.sampling;
    if (!options->native && !options->kernel)
        return true;
    session->builder.native = native_create(
        &(struct native_options){options->native, options->kernel, options->native_plumbing, options->log},
        error);
    return session->builder.native != NULL;
}

static bool start(struct session *session, struct error *error)
{
    const struct session_target *target = &session->options.target;
    if (!choose_scope(session, error) || !check_pids(target, error) || !prepare_native(session, error))
        return false;
    if (target->launch.argv) {
        session->intake.deaths.child = session->child = child_create(&target->launch, error);
        if (!session->child)
            return false;
    }
    session->targets.sampler = session->sampler = create_sampler(session, error);
    if (!session->sampler)
        return false;
    if (METRIC_BIT(session->options.sampling.metrics.first) & MEMORY_METRICS)
        log_notice(session->options.sampling.log, MEMORY_CAVEAT);
    begin_profile(session);
    if (!add_targets(session, error))
        return false;
    targets_tend(&session->targets, clock_monotonic_ns());
    return true;
}

struct session *session_start(const struct session_options *options, struct error *error)
{
    struct session *session = xcalloc(1, sizeof(*session));
    session->options = *options;
    session->sources = sources_make();
    session->builder.wants_thread_names = options->thread_names;
    session->builder.requests.wanted = options->sampling.labels;
    session->builder.namer = frame_namer_create(options->sources ? &session->sources : NULL);
    targets_init(&session->targets, &session->options.sampling);
    session->builder.stalls = options->stalls_ns ? stalls_create(options->stalls_ns) : NULL;
    session->builder.memory = memory_create(&session->targets, &session->builder, options->timeline);
    intake_init(&session->intake, &session->targets, &session->builder);
    if (options->sampling.async)
        session->builder.async = async_create(&session->targets, &session->builder);
    if (start(session, error))
        return session;
    session_destroy(session);
    return NULL;
}

void session_destroy(struct session *session)
{
    if (!session)
        return;
    if (session->sampler)
        session->sampler->ops->destroy(session->sampler);
    child_destroy(session->child);
    async_destroy(session->builder.async);
    memory_destroy(session->builder.memory);
    targets_free(&session->targets);
    stack_builder_free(&session->builder);
    intake_free(&session->intake);
    sources_free(&session->sources);
    cgroup_close(session->cgroup);
    free(session);
}

bool session_run(struct session *session, uint64_t deadline_ns, struct error *error)
{
    do {
        uint64_t due = targets_tend(&session->targets, clock_monotonic_ns());
        uint64_t deaths_due = deaths_tend(&session->intake.deaths, clock_monotonic_ns());
        due = MIN(due, deaths_due);
        uint64_t async_due =
            session->builder.async ? async_tend(session->builder.async, clock_monotonic_ns()) : due;
        due = MIN(due, async_due);
        requests_tell_of_missing(&session->builder.requests, session->options.sampling.log,
                                 clock_monotonic_ns());
        uint64_t memory_due = memory_tend(session->builder.memory, clock_monotonic_ns());
        due = MIN(due, memory_due);
        if (!session->sampler->ops->run(session->sampler, MIN(due, deadline_ns), error))
            return false;
    } while (clock_monotonic_ns() < deadline_ns && !signals_want_attention() && !session_is_over(session));
    return true;
}

bool session_is_over(const struct session *session)
{
    if (session->child)
        return child_has_ended(session->child);
    return !session->options.sampling.follow_all && !targets_any_left(&session->targets);
}

static void end_stalls(struct session *session, struct profile *profile, uint64_t start_ns,
                       struct profile *next)
{
    if (session->builder.stalls)
        stalls_end_profile(session->builder.stalls, profile, start_ns, next, clock_monotonic_ns());
}

void session_finish(struct session *session)
{
    if (session->end_ns)
        return;
    session->end_ns = clock_monotonic_ns();
    session->sampler->ops->finish(session->sampler);
    deaths_finish(&session->intake.deaths);
    if (session->builder.async)
        async_finish(session->builder.async, session->end_ns);
    end_stalls(session, session->builder.profile, session->builder.start_ns, NULL);
    if (session->targets.found_python)
        requests_tell_of_missing(&session->builder.requests, session->options.sampling.log, UINT64_MAX);
}

bool session_set_metrics(struct session *session, struct metric_choice metrics, struct error *error)
{
    struct sampler_options *options = &session->options.sampling, old_options = *options;
    struct sampler *old = session->sampler;
    struct sampler_sink sink = {intake_deliver, &session->intake};
    if (!targets_allow_metrics(&session->targets, metrics.all, error))
        return false;
    options->metrics = metrics;
    struct sampler *new = old->ops->reports_unknown ? bpf_sampler_create(options, sink, error)
                                                    : poll_sampler_create(options, sink, error);
    if (!new) {
        *options = old_options;
        return false;
    }
    old->ops->finish(old);
    intake_take_losses(&session->intake);
    old->ops->destroy(old);
    session->sampler = new;
    targets_move_to(&session->targets, new);
    return true;
}

const struct profile *session_profile(struct session *session)
{
    struct stack_builder *builder = &session->builder;
    uint64_t end = session->end_ns ? session->end_ns : clock_monotonic_ns();
    builder->profile->info.duration_ns = MAX(end, builder->start_ns) - builder->start_ns;
    if (builder->async)
        async_flush(builder->async, end);
    memory_flush(builder->memory);
    builder->profile->info.metrics = metrics_given(session, builder->metrics);
    intake_take_losses(&session->intake);
    return builder->profile;
}

struct profile *session_take_profile(struct session *session)
{
    session_profile(session);
    struct profile *profile = session->builder.profile;
    uint64_t start_ns = session->builder.start_ns;
    begin_profile(session);
    end_stalls(session, profile, start_ns, session->builder.profile);
    return profile;
}

struct growth_levels session_memory_levels(const struct session *session)
{
    return memory_levels(session->builder.memory);
}

void session_listen_for_deaths(struct session *session, struct death_listener listener)
{
    session->intake.deaths.listener = listener;
}

void session_expect_stop(struct session *session)
{
    session->intake.deaths.is_stop_expected = true;
}

const char *session_backend_name(const struct session *session)
{
    return session->sampler->ops->name;
}

struct child *session_child(struct session *session)
{
    return session->child;
}

void session_list_processes(const struct session *session, struct vector *processes)
{
    for (struct map_entry at = {0}; map_next(&session->targets.by_pid, &at);) {
        struct target *target = target_at(&at);
        if (!target->runtime)
            continue;
        *(struct session_process *)vector_push(processes) = (struct session_process){
            .pid = target->pid,
            .version = python_version_text(&target->runtime->build),
            .command_line = target_command_line(target),
            .container = target->names.container,
            .pod = target->names.pod,
        };
    }
}

bool session_explain_no_python(const struct session *session, struct error *error)
{
    if (session->targets.found_python)
        return false;
    *error = session->targets.refusal;
    if (error->kind != ERROR_NOT_PYTHON)
        return true;
    const struct sampler_options *options = &session->options.sampling;
    const char *hint =
        options->follow_children ? "" : "If it starts Python as a child process, add --subprocesses.";
    if (options->follow_all) {
        error_remedy(error, "`pyebpf ps` lists those in sight, and says if more rights would show others.");
    } else if (session->child && session_is_over(session)) {
        /* The last look may have come before its libraries were loaded. */
        fail(error, ERROR_NOT_PYTHON, "the program ended before any Python was seen in it");
        error_remedy(error,
                     "A Python under another name that runs for only a few milliseconds can be missed.%s%s",
                     *hint ? " " : "", hint);
    } else if (*hint) {
        error_remedy(error, "%s", hint);
    }
    return true;
}

enum source_status session_read_source(void *context, const char *path, struct buffer *text)
{
    const struct session *session = context;
    return sources_find(&session->sources, path, text);
}
