#include "format/label.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static void add_string(struct buffer *out, const struct profile *profile, uint32_t id)
{
    text_add_printable(out, intern_get(&profile->strings, id));
}

uint32_t label_file(const struct profile_frame *frame, const struct format_options *options)
{
    bool is_whole = options->full_filenames ? frame->file != EMPTY_STRING : frame->short_file == EMPTY_STRING;
    return is_whole ? frame->file : frame->short_file;
}

int32_t label_line(const struct profile_frame *frame, const struct format_options *options)
{
    if (options->lines == LINES_NONE)
        return 0;
    return MAX(options->lines == LINES_FUNCTION ? frame->first_line : frame->line, 0);
}

void label_add_frame(struct buffer *out, const struct profile *profile, const struct profile_frame *frame,
                     const struct format_options *options)
{
    uint32_t file = label_file(frame, options);
    if (frame->name == EMPTY_STRING)
        buffer_add_string(out, "[unnamed]");
    add_string(out, profile, frame->name);
    if (file == EMPTY_STRING)
        return;
    buffer_add_string(out, " (");
    add_string(out, profile, file);
    if (label_line(frame, options))
        buffer_printf(out, ":%" PRId32, label_line(frame, options));
    buffer_add_byte(out, ')');
}

void label_add_thread(struct buffer *out, const struct profile *profile, const struct profile_labels *labels)
{
    buffer_printf(out, "thread (%" PRIu64 ")%s", labels->tid, labels->thread_name ? ": " : "");
    add_string(out, profile, labels->thread_name);
}

void label_add_process(struct buffer *out, const struct profile *profile, const struct profile_labels *labels)
{
    buffer_printf(out, "process %" PRIu32 ":\"", labels->pid);
    add_string(out, profile, labels->command_line);
    buffer_add_byte(out, '"');
}

bool label_is_thread_state(const char *name)
{
    return strcmp(name, MARKER_BLOCKED) == 0 || strcmp(name, MARKER_RUNNABLE) == 0;
}

const char *label_kind(enum profile_frame_kind kind)
{
    static const char *const names[] = {
        [PROFILE_FRAME_PYTHON] = "Python",
        [PROFILE_FRAME_NATIVE] = "Native",
        [PROFILE_FRAME_KERNEL] = "Kernel",
        [PROFILE_FRAME_MARKER] = "Marker",
    };
    return names[kind];
}

const char *label_title(const struct profile *profile, const struct format_options *options)
{
    if (options->title)
        return options->title;
    uint32_t shared = profile->label_sets.count ? profile_labels(profile, 0)->command_line : EMPTY_STRING;
    for (uint32_t id = 1; id < profile->label_sets.count; id++)
        if (profile_labels(profile, id)->command_line != shared)
            shared = EMPTY_STRING;
    return shared == EMPTY_STRING ? "Profile" : profile_string(profile, shared);
}

static const char *measure_of(enum profile_mode mode)
{
    static const char *const measures[MODE_COUNT] = {
        [MODE_CPU] = "CPU time",
        [MODE_WALL] = "Wall-clock time",
        [MODE_GIL] = "Time holding the GIL",
        [MODE_GIL_WAIT] = "Time waiting for the GIL",
        [MODE_EXCEPTION] = "Time handling exceptions",
    };
    return measures[mode];
}

void label_add_count(struct buffer *out, uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    for (int i = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            buffer_add_byte(out, ',');
        buffer_add_byte(out, (uint8_t)digits[i]);
    }
}

static void add_seconds(struct buffer *out, double seconds)
{
    if (seconds < 0.9995)
        buffer_printf(out, "%.3g ms", seconds * 1000);
    else
        buffer_printf(out, "%.2f s", seconds);
}

void label_add_time(struct buffer *out, uint64_t ticks, uint32_t rate)
{
    add_seconds(out, (double)ticks / rate);
}

void label_add_change(struct buffer *out, double ticks, uint32_t rate)
{
    buffer_add_byte(out, ticks < 0 ? '-' : '+');
    add_seconds(out, fabs(ticks) / rate);
}

static void add_losses(struct buffer *out, const struct profile_info *info)
{
    const char *separator = "";
    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        if (!info->losses[reason])
            continue;
        buffer_add_string(out, separator);
        label_add_count(out, info->losses[reason]);
        buffer_add_byte(out, ' ');
        for (const char *at = profile_loss_name(reason); *at; at++)
            buffer_add_byte(out, *at == '_' ? ' ' : (uint8_t)*at);
        separator = ", ";
    }
}

void label_add_summary(struct buffer *out, const struct profile_info *info)
{
    buffer_printf(out, "%s: ", measure_of(info->mode));
    label_add_time(out, info->ticks, info->rate);
    buffer_add_string(out, " in ");
    label_add_count(out, info->ticks);
    buffer_printf(out, " sample%s at %" PRIu32 " Hz", info->ticks == 1 ? "" : "s", info->rate);
    struct buffer losses = {0};
    add_losses(&losses, info);
    if (losses.size)
        buffer_printf(out, " (losses: %s)", buffer_string(&losses));
    buffer_free(&losses);
}
