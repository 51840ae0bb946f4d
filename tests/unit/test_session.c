/* Replays made-up record streams through the session's intake, and checks the exact events that come out. */
#include "session/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "python/stack.h"
#include "session/async.h"

#include "unit.h"

/* No system has pids this large, so nothing is ever read from a real process. */
#define PID 2000000001
#define CHILD_PID 2000000002
#define GIL 0x5000
/* Times are given in ticks. */
#define RATE 1000
#define ALL_METRICS metrics_sampled()

struct replay {
    struct sampler sampler; /* first, so that its address is the replay's */
    uint64_t losses[LOST_KIND_COUNT][LOSS_REASON_COUNT];
    struct sampler_options options;
    struct log log;
    struct targets targets;
    struct stack_builder builder;
    struct intake intake;
    struct record_header process; /* the one that the next records are about */
};

static void attach(struct sampler *sampler __attribute__((unused)), uint32_t pid __attribute__((unused)),
                   uint64_t incarnation __attribute__((unused)),
                   const struct python_runtime *runtime __attribute__((unused)))
{
}

static void take_losses(struct sampler *sampler, uint64_t losses[LOST_KIND_COUNT][LOSS_REASON_COUNT])
{
    struct replay *replay = (struct replay *)sampler;
    memcpy(losses, replay->losses, sizeof(replay->losses));
}

static const struct sampler_ops operations = {
    .reports_unknown = true, .attach = attach, .take_losses = take_losses};

static void deliver(struct replay *replay, enum record_kind kind, void *record, size_t size)
{
    struct record_header *header = record;
    *header = (struct record_header){kind, replay->process.pid, replay->process.incarnation};
    intake_deliver(&replay->intake, header, size);
}

/* As a search does when it finds Python in the process. */
static void find_python(struct replay *replay)
{
    struct target *target = targets_find(&replay->targets, &replay->process);
    target->runtime = xcalloc(1, sizeof(*target->runtime));
    target->runtime->anchors.finalizing = 1;
    target->command_line = xstrdup("python");
}

static void begin_process(struct replay *replay, enum record_kind kind, uint32_t pid)
{
    struct process_record record = {.previous_incarnation = replay->process.incarnation,
                                    .parent_pid = replay->process.pid};
    replay->process = (struct record_header){0, pid, replay->process.incarnation + 1};
    deliver(replay, kind, &record, sizeof(record));
}

static struct replay *replay_create(metric_set metrics)
{
    struct replay *replay = xcalloc(1, sizeof(*replay));
    replay->sampler.ops = &operations;
    replay->options =
        (struct sampler_options){.rate = RATE, .metrics = {.all = metrics}, .log = &replay->log};
    targets_init(&replay->targets, &replay->options);
    replay->targets.sampler = &replay->sampler;
    replay->builder.namer = frame_namer_create(NULL);
    replay->builder.async = async_create(&replay->targets, &replay->builder);
    stack_builder_begin(&replay->builder, replay->options.metrics, RATE);
    replay->builder.start_ns = 0;
    profile_set_resolution(replay->builder.profile, RESOLUTION_EXACT);
    intake_init(&replay->intake, &replay->targets, &replay->builder);
    begin_process(replay, RECORD_EXEC, PID);
    find_python(replay);
    return replay;
}

static void replay_destroy(struct replay *replay)
{
    intake_free(&replay->intake);
    async_destroy(replay->builder.async);
    targets_free(&replay->targets);
    stack_builder_free(&replay->builder);
    free(replay);
}

static void describe_at(struct replay *replay, uint64_t address, uint32_t identity, char name)
{
    struct {
        struct code_record record;
        char text[8];
    } code = {{.address = address,
               .identity = identity,
               .parts = {{0, 1, 1, true}, {0, 1, 1, true}, {0, 0, 0, true}}},
              {name, 'f'}};
    deliver(replay, RECORD_CODE, &code, sizeof(code.record) + 2);
}

/* A function is named by one letter, which is also its address. */
static void describe(struct replay *replay, char name)
{
    describe_at(replay, (uint64_t)name, 1, name);
}

/* `stack` has a letter for each function, root first. A digit before it names the task that runs them all. */
static void send_sample(struct replay *replay, struct sample_record sample, const char *stack)
{
    struct {
        struct sample_record record;
        struct frame_record frames[16];
    } whole = {.record = sample};
    uint32_t count = 0;
    char task = *stack >= '0' && *stack <= '9' ? *stack++ : 0;
    for (size_t i = strlen(stack); i-- > 0;) {
        describe(replay, stack[i]);
        whole.frames[count++] = (struct frame_record){(uint64_t)stack[i], 1, 0};
    }
    if (task) {
        whole.frames[count] =
            (struct frame_record){0x100, TASK_NAME_LATIN1, FRAME_KIND_BITS(FRAME_TASK) | count};
        whole.frames[count + 1] =
            (struct frame_record){(uint64_t)task, TASK_NAME_LATIN1, FRAME_KIND_BITS(FRAME_TASK_NAME) | 1};
        count += 2;
    }
    if (count)
        whole.frames[count++] = (struct frame_record){.value = FRAME_KIND_BITS(FRAME_SEGMENT_END)};
    whole.record.frame_count = count;
    whole.record.time_ns *= NS_PER_MS;
    if (!sample.gil && sample.flags & (SAMPLE_HOLDS_GIL | SAMPLE_WAITS_FOR_GIL))
        whole.record.gil = GIL;
    deliver(replay, RECORD_SAMPLE, &whole, sizeof(whole.record) + count * sizeof(whole.frames[0]));
}

static void runs(struct replay *replay, uint64_t time, uint32_t tid, const char *stack, uint32_t flags)
{
    send_sample(replay, (struct sample_record){.time_ns = time, .tid = tid, .weight = 1, .flags = flags},
                stack);
}

static void leaves(struct replay *replay, uint64_t time, uint32_t tid, const char *stack, uint32_t flags,
                   uint64_t weight)
{
    send_sample(replay,
                (struct sample_record){
                    .time_ns = time, .tid = tid, .weight = weight, .source = SOURCE_SWITCH, .flags = flags},
                stack);
}

/* The thread was blocked from `since` until `woken`, and runnable from then until `time`. */
static void report(struct replay *replay, enum wait_stage stage, uint32_t tid, uint64_t since, uint64_t woken,
                   uint64_t time, uint64_t weight)
{
    struct wait_record record = {.tid = tid,
                                 .stage = stage,
                                 .since_ns = since * NS_PER_MS,
                                 .time_ns = time * NS_PER_MS,
                                 .own = {woken - since, time - woken},
                                 .weighted = {(woken - since) * weight, (time - woken) * weight}};
    deliver(replay, RECORD_WAIT, &record, sizeof(record));
}

static void returns(struct replay *replay, uint32_t tid, uint64_t since, uint64_t time)
{
    report(replay, WAIT_ENDED, tid, since, time, time, 1);
}

static void all_reported(struct replay *replay, uint64_t time)
{
    report(replay, WAITS_ALL_REPORTED, 0, time, time, time, 0);
}

static void add_stack(struct buffer *out, const struct profile *profile, uint32_t id)
{
    if (id == EMPTY_STACK)
        return;
    struct profile_stack stack = profile_stack(profile, id);
    add_stack(out, profile, stack.caller);
    buffer_printf(out, " %s", profile_string(profile, profile_frame(profile, stack.frame)->name));
}

/* Takes the events since the last call. Each is "TIME KIND*WEIGHT STACK;", or "KIND*WEIGHT lost REASON;". */
static void assert_events(struct replay *replay, const char *expected)
{
    static const char *const kinds[EVENT_KIND_COUNT] = {[EVENT_RUNNING] = "running",
                                                        [EVENT_BLOCKED] = "blocked",
                                                        [EVENT_RUNNABLE] = "runnable",
                                                        [EVENT_GIL_WAIT] = "gil"};
    struct profile *profile = replay->builder.profile;
    struct vector events = profile_take_events(profile);
    struct buffer text = {0};
    for (size_t i = 0; i < events.count; i++) {
        const struct profile_event *event = vector_at(&events, i);
        struct event_state state = event->key.state;
        if (!state.loss)
            buffer_printf(&text, "%" PRIu64 " ", event->time_ns / NS_PER_MS);
        buffer_printf(&text, "%s*%" PRIu64, kinds[state.kind], event->weight);
        if (state.loss)
            buffer_printf(&text, " lost %s", profile_loss_name(state.loss - 1));
        else if (profile_label_number(profile, event->key.labels, LABEL_PID) == CHILD_PID)
            buffer_add_string(&text, " in child");
        add_stack(&text, profile, event->key.stack);
        buffer_add_byte(&text, ';');
    }
    assert_string_equal(buffer_string(&text), expected);
    buffer_free(&text);
    vector_free(&events);
}

TEST(an_identity_that_comes_round_again_does_not_bring_back_a_dead_name)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_CPU));
    runs(replay, 1, 1, "a", 0);
    for (uint32_t identity = 2; identity < 200; identity++)
        describe_at(replay, 'a', identity, 'y');
    describe_at(replay, 'a', 1, 'z');
    struct {
        struct sample_record record;
        struct frame_record frames[2];
    } sample = {{.time_ns = 2 * NS_PER_MS, .tid = 1, .weight = 1, .frame_count = 2},
                {{'a', 1, 0}, {.value = FRAME_KIND_BITS(FRAME_SEGMENT_END)}}};
    deliver(replay, RECORD_SAMPLE, &sample, sizeof(sample));
    assert_events(replay, "1 running*1 a;2 running*1 z;");
    replay_destroy(replay);
}

TEST(a_wait_earns_each_tick_once_however_often_it_is_reported)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_WALL));
    leaves(replay, 10, 1, "ab", 0, 1);
    assert_events(replay, "");
    report(replay, WAIT_GOES_ON, 1, 10, 110, 110, 1);
    all_reported(replay, 110);
    assert_events(replay, "110 blocked*100 a b;");
    report(replay, WAIT_ENDED, 1, 10, 130, 135, 1);
    assert_events(replay, "130 blocked*20 a b;135 runnable*5 a b;");
    /* From clocks that were copied before the end. */
    report(replay, WAIT_GOES_ON, 1, 10, 120, 120, 1);
    assert_events(replay, "");
    replay_destroy(replay);
}

TEST(a_wait_never_takes_the_stack_of_another)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_WALL));
    leaves(replay, 10, 1, "a", 0, 1);
    leaves(replay, 11, 2, "b", 0, 1);
    returns(replay, 1, 20, 23);
    assert_events(replay, "23 blocked*3 [unknown];blocked*3 lost unknown_frame;");
    leaves(replay, 30, 2, "c", 0, 1);
    leaves(replay, 11, 2, "b", 0, 1);
    returns(replay, 2, 30, 32);
    assert_events(replay, "32 blocked*2 c;");
    replay_destroy(replay);
}

TEST(a_wait_that_was_picked_stands_for_others_unless_it_is_long_enough_to_be_read)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_WALL));
    leaves(replay, 10, 1, "a", 0, 8);
    report(replay, WAIT_GOES_ON, 1, 10, 11, 11, 8);
    report(replay, WAIT_ENDED, 1, 10, 12, 12, 8);
    report(replay, WAIT_ENDED, 2, 10, 12, 12, 0);
    assert_events(replay, "12 blocked*16 a;");

    leaves(replay, 20, 1, "a", 0, 8);
    report(replay, WAIT_GOES_ON, 1, 20, 100, 100, 8);
    leaves(replay, 20, 1, "a", 0, 1);
    leaves(replay, 20, 2, "b", 0, 1);
    report(replay, WAIT_ENDED, 1, 20, 220, 220, 8);
    report(replay, WAIT_ENDED, 2, 20, 220, 220, 0);
    assert_events(replay, "220 blocked*200 a;220 blocked*200 b;");
    replay_destroy(replay);
}

TEST(each_tick_of_a_running_holder_counts_for_each_waiter_of_its_gil)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_GIL_WAIT));
    leaves(replay, 10, 1, "w", SAMPLE_WAITS_FOR_GIL, 4);
    leaves(replay, 10, 2, "s", 0, 1);
    runs(replay, 11, 3, "ah", SAMPLE_HOLDS_GIL);
    runs(replay, 11, 4, "z", 0);
    send_sample(replay,
                (struct sample_record){
                    .time_ns = 11, .tid = 5, .weight = 1, .flags = SAMPLE_HOLDS_GIL, .gil = 2 * GIL},
                "o");
    returns(replay, 1, 10, 12);
    runs(replay, 13, 3, "ah", SAMPLE_HOLDS_GIL);
    assert_events(replay, "11 gil*4 w [GIL held by] a h;");
    replay_destroy(replay);
}

TEST(a_sleeping_holder_is_charged_for_the_time_that_it_shares_with_a_waiter)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_GIL_WAIT));
    leaves(replay, 10, 1, "h", SAMPLE_HOLDS_GIL, 1);
    leaves(replay, 15, 2, "w", SAMPLE_WAITS_FOR_GIL, 1);
    returns(replay, 2, 15, 20);
    leaves(replay, 22, 2, "w", SAMPLE_WAITS_FOR_GIL, 1);
    returns(replay, 1, 10, 25);
    returns(replay, 2, 22, 30);
    assert_events(replay, "20 gil*5 w [GIL held by] h;25 gil*3 w [GIL held by] h;");
    replay_destroy(replay);
}

TEST(a_holder_that_was_not_found_is_not_taken_for_c_code)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_GIL_WAIT));
    const struct sample_record c_code = {.time_ns = NS_PER_MS, .tid = 1, .weight = 1};
    struct buffer joined = {0};
    stack_join_gil_wait(&joined, &c_code, &c_code);
    deliver(replay, RECORD_SAMPLE, joined.data, joined.size);
    assert_events(replay, "1 gil*1 [no Python frame] [GIL held by] [no Python frame];");
    stack_join_gil_wait(&joined, &c_code, NULL);
    deliver(replay, RECORD_SAMPLE, joined.data, joined.size);
    assert_events(replay, "1 gil*1 [no Python frame] [GIL held by] [unknown];gil*1 lost unknown_frame;");
    buffer_free(&joined);
    replay_destroy(replay);
}

TEST(a_thread_that_was_running_at_the_attach_does_not_stay_the_holder)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_GIL_WAIT));
    leaves(replay, 10, 1, "x", SAMPLE_HOLDS_GIL, 1);
    returns(replay, 1, 11, 11);
    leaves(replay, 12, 2, "w", SAMPLE_WAITS_FOR_GIL, 1);
    runs(replay, 15, 3, "h", SAMPLE_HOLDS_GIL);
    returns(replay, 2, 12, 17);
    assert_events(replay, "15 gil*1 w [GIL held by] h;");
    replay_destroy(replay);
}

TEST(a_wait_whose_end_was_lost_does_not_go_on)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_GIL_WAIT));
    leaves(replay, 10, 1, "x", SAMPLE_WAITS_FOR_GIL, 1);
    leaves(replay, 10, 2, "w", SAMPLE_WAITS_FOR_GIL, 1);
    report(replay, WAIT_GOES_ON, 2, 10, 100, 100, 1);
    all_reported(replay, 100);
    runs(replay, 101, 3, "h", SAMPLE_HOLDS_GIL);
    assert_events(replay, "101 gil*1 w [GIL held by] h;");
    replay_destroy(replay);
}

TEST(one_stream_feeds_every_metric)
{
    struct replay *replay = replay_create(ALL_METRICS);
    leaves(replay, 10, 1, "w", SAMPLE_WAITS_FOR_GIL, 1);
    runs(replay, 11, 2, "h", SAMPLE_HOLDS_GIL);
    runs(replay, 12, 2, "e", SAMPLE_HOLDS_GIL | SAMPLE_IN_EXCEPTION);
    runs(replay, 13, 3, "z", 0);
    returns(replay, 1, 10, 14);
    const struct profile_totals *totals = replay->builder.profile->totals;
    assert_int_equal(totals[METRIC_CPU].weight, 3);
    assert_int_equal(totals[METRIC_WALL].weight, 7);
    assert_int_equal(totals[METRIC_GIL].weight, 2);
    assert_int_equal(totals[METRIC_GIL_WAIT].weight, 2);
    assert_int_equal(totals[METRIC_EXCEPTION].weight, 1);
    replay_destroy(replay);
}

TEST(tasks_are_named_on_the_cpu_off_it_and_on_both_sides_of_a_gil_wait)
{
    struct replay *replay = replay_create(ALL_METRICS);
    leaves(replay, 10, 1, "1w", SAMPLE_WAITS_FOR_GIL, 1);
    runs(replay, 11, 2, "2h", SAMPLE_HOLDS_GIL);
    returns(replay, 1, 10, 12);
    assert_events(
        replay,
        "11 running*1 [task 2] h;11 gil*1 [task 1] w [GIL held by] [task 2] h;12 blocked*2 [task 1] w;");
    replay_destroy(replay);
}

TEST(time_without_frames_is_start_up_shutdown_or_c_code)
{
    struct replay *replay = replay_create(METRIC_BIT(METRIC_WALL));
    runs(replay, 1, PID, "", 0);
    runs(replay, 2, PID, "a", 0);
    runs(replay, 3, PID, "", 0);
    leaves(replay, 4, PID, "", 0, 1);
    returns(replay, PID, 4, 6);
    assert_events(replay, "1 running*1 [initializing];2 running*1 a;3 running*1 [no Python frame];");
    leaves(replay, 7, PID, "", SAMPLE_FINALIZING, 1);
    runs(replay, 8, 2, "", SAMPLE_FINALIZING | SAMPLE_SIDE_THREAD);
    returns(replay, PID, 7, 9);
    assert_events(replay, "8 running*1 [no Python frame];9 blocked*2 [finalizing];");
    replay_destroy(replay);
}

TEST(a_stack_that_has_no_name_to_show_is_torn)
{
    struct replay *replay = replay_create(ALL_METRICS);
    targets_find(&replay->targets, &replay->process)->runtime->layout.code.linetable_format =
        LINETABLE_LOCATIONS;
    describe(replay, 'a');
    struct {
        struct sample_record record;
        struct frame_record frames[3];
    } sample = {{.tid = PID, .weight = 1, .frame_count = 3},
                {{'a', 1, FRAME_NOT_STARTED}, {.address = '?'}, UNKNOWN_STACK}};
    deliver(replay, RECORD_SAMPLE, &sample, sizeof(sample));
    assert_events(replay, "running*1 lost torn;");
    sample.frames[0].value = 0;
    deliver(replay, RECORD_SAMPLE, &sample, sizeof(sample));
    assert_events(replay, "0 running*1 [unknown] [unknown] a;running*1 lost unknown_frame;");
    replay_destroy(replay);
}

TEST(a_forked_child_is_sampled_at_once_and_has_none_of_its_parents_waits)
{
    struct replay *replay = replay_create(ALL_METRICS);
    struct record_header parent = replay->process;
    leaves(replay, 10, 1, "w", SAMPLE_WAITS_FOR_GIL, 1);
    begin_process(replay, RECORD_FORK, CHILD_PID);
    runs(replay, 11, 2, "c", SAMPLE_HOLDS_GIL);
    deliver(replay, RECORD_EXIT, &(struct process_record){0}, sizeof(struct process_record));
    replay->process = parent;
    returns(replay, 1, 10, 13);
    assert_events(replay, "11 running*1 in child c;13 blocked*3 w;");
    replay_destroy(replay);
}

TEST(an_exec_leaves_nothing_of_the_old_program_and_its_late_records_count_as_lost)
{
    struct replay *replay = replay_create(ALL_METRICS);
    struct record_header old = replay->process;
    runs(replay, 9, PID, "a", 0);
    leaves(replay, 10, 1, "w", SAMPLE_WAITS_FOR_GIL, 1);
    begin_process(replay, RECORD_EXEC, PID);
    find_python(replay);
    runs(replay, 11, PID, "", SAMPLE_HOLDS_GIL);
    assert_events(replay, "9 running*1 a;11 running*1 [initializing];");
    replay->process = old;
    send_sample(replay, (struct sample_record){.weight = 7}, "a");
    report(replay, WAIT_ENDED, 1, 10, 13, 15, 1);
    assert_events(replay, "running*7 lost unreadable;blocked*3 lost unreadable;runnable*2 lost unreadable;");
    replay_destroy(replay);
}

TEST(a_backends_losses_count_for_the_metrics_that_would_have_had_them)
{
    struct replay *replay = replay_create(ALL_METRICS);
    replay->losses[LOST_RUNNING][LOSS_BUFFER_FULL] = 1;
    replay->losses[LOST_BLOCKED][LOSS_BUFFER_FULL] = 10;
    replay->losses[LOST_GIL_WAIT][LOSS_BUFFER_FULL] = 100;
    intake_take_losses(&replay->intake);
    const struct profile_totals *totals = replay->builder.profile->totals;
    assert_int_equal(totals[METRIC_CPU].losses[LOSS_BUFFER_FULL], 1);
    assert_int_equal(totals[METRIC_WALL].losses[LOSS_BUFFER_FULL], 11);
    assert_int_equal(totals[METRIC_GIL_WAIT].losses[LOSS_BUFFER_FULL], 100);
    replay_destroy(replay);
}

RUN_TESTS(cmocka_unit_test(an_identity_that_comes_round_again_does_not_bring_back_a_dead_name),
          cmocka_unit_test(a_wait_earns_each_tick_once_however_often_it_is_reported),
          cmocka_unit_test(a_wait_never_takes_the_stack_of_another),
          cmocka_unit_test(a_wait_that_was_picked_stands_for_others_unless_it_is_long_enough_to_be_read),
          cmocka_unit_test(each_tick_of_a_running_holder_counts_for_each_waiter_of_its_gil),
          cmocka_unit_test(a_sleeping_holder_is_charged_for_the_time_that_it_shares_with_a_waiter),
          cmocka_unit_test(a_holder_that_was_not_found_is_not_taken_for_c_code),
          cmocka_unit_test(a_thread_that_was_running_at_the_attach_does_not_stay_the_holder),
          cmocka_unit_test(a_wait_whose_end_was_lost_does_not_go_on),
          cmocka_unit_test(one_stream_feeds_every_metric),
          cmocka_unit_test(tasks_are_named_on_the_cpu_off_it_and_on_both_sides_of_a_gil_wait),
          cmocka_unit_test(time_without_frames_is_start_up_shutdown_or_c_code),
          cmocka_unit_test(a_stack_that_has_no_name_to_show_is_torn),
          cmocka_unit_test(a_forked_child_is_sampled_at_once_and_has_none_of_its_parents_waits),
          cmocka_unit_test(an_exec_leaves_nothing_of_the_old_program_and_its_late_records_count_as_lost),
          cmocka_unit_test(a_backends_losses_count_for_the_metrics_that_would_have_had_them))
