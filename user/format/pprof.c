/* Google's profile.proto, gzipped. */
#include "format/pprof.h"

#include <inttypes.h>

#include "format/gzip.h"
#include "format/label.h"
#include "format/protobuf.h"
#include "format/writers.h"

/* Only offsets into libraries are known, so each mapping gets an address range of this size to itself. */
#define MAPPING_SIZE (UINT64_C(1) << 40)

struct mapping {
    uint32_t file;
    uint32_t build_id;
};

struct function {
    uint32_t name;
    uint32_t file;
    uint32_t first_line;
};

struct encoder {
    const struct profile *profile;
    const struct format_options *options;
    struct gzip_writer *gzip;
    struct intern_table strings;
    struct intern_table mappings;
    struct intern_table functions;
    struct buffer message;    /* fields that are not yet compressed */
    struct buffer compressed; /* and not yet written */
    FILE *out;
};

static uint32_t string_of(struct encoder *encoder, const char *text)
{
    return intern_add(&encoder->strings, bytes_of_string(text));
}

static uint32_t copy_of(struct encoder *encoder, uint32_t id)
{
    return intern_add(&encoder->strings, intern_get(&encoder->profile->strings, id));
}

static void add_value_type(struct encoder *encoder, uint32_t field, const char *type, const char *unit)
{
    size_t opened = protobuf_open(&encoder->message, field);
    protobuf_add_number(&encoder->message, PPROF_VALUE_TYPE, string_of(encoder, type));
    protobuf_add_number(&encoder->message, PPROF_VALUE_UNIT, string_of(encoder, unit));
    protobuf_close(&encoder->message, opened);
}

static void add_header(struct encoder *encoder)
{
    const struct profile_info *info = &encoder->profile->info;
    const char *mode = profile_mode_name(info->mode);
    add_value_type(encoder, PPROF_SAMPLE_TYPE, "samples", "count");
    add_value_type(encoder, PPROF_SAMPLE_TYPE, mode, "nanoseconds");
    add_value_type(encoder, PPROF_PERIOD_TYPE, mode, "nanoseconds");
    protobuf_add_number(&encoder->message, PPROF_PERIOD, format_ticks_to_ns(1, info->rate));
    protobuf_add_number(&encoder->message, PPROF_TIME, info->start_ns);
    protobuf_add_number(&encoder->message, PPROF_DURATION, info->duration_ns);
    for (int reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        char comment[64];
        snprintf(comment, sizeof(comment), PPROF_LOSS_COMMENT "%s %" PRIu64, profile_loss_name(reason),
                 info->losses[reason]);
        if (info->losses[reason])
            protobuf_add_number(&encoder->message, PPROF_COMMENT, string_of(encoder, comment));
    }
}

/* Ids count from 1. */
static uint32_t mapping_id(struct encoder *encoder, struct mapping mapping)
{
    uint32_t known = encoder->mappings.count;
    uint32_t id = intern_add(&encoder->mappings, bytes_of(&mapping, sizeof(mapping))) + 1;
    if (id <= known)
        return id;
    struct buffer *out = &encoder->message;
    size_t opened = protobuf_open(out, PPROF_MAPPING);
    protobuf_add_number(out, PPROF_ID, id);
    protobuf_add_number(out, PPROF_MAPPING_START, id * MAPPING_SIZE);
    protobuf_add_number(out, PPROF_MAPPING_LIMIT, (id + 1) * MAPPING_SIZE - 1);
    protobuf_add_number(out, PPROF_MAPPING_FILE, mapping.file);
    protobuf_add_number(out, PPROF_MAPPING_BUILD_ID, mapping.build_id);
    protobuf_add_number(out, PPROF_MAPPING_HAS_FUNCTIONS, true);
    protobuf_add_number(out, PPROF_MAPPING_HAS_FILES, true);
    protobuf_add_number(out, PPROF_MAPPING_HAS_LINES, true);
    protobuf_close(out, opened);
    return id;
}

static struct mapping mapping_of(struct encoder *encoder, const struct profile_frame *frame)
{
    if (frame->kind == PROFILE_FRAME_KERNEL)
        return (struct mapping){.file = string_of(encoder, PPROF_KERNEL_MAPPING)};
    if (frame->kind != PROFILE_FRAME_NATIVE)
        return (struct mapping){.file = string_of(encoder, PPROF_PYTHON_MAPPING)};
    if (frame->library == EMPTY_STRING)
        return (struct mapping){.file = string_of(encoder, PPROF_UNKNOWN_MAPPING)};
    return (struct mapping){copy_of(encoder, frame->library), copy_of(encoder, frame->build_id)};
}

/* There is no system name: given one, pprof takes "<module>" for a C++ template and strips it to nothing. */
static uint32_t function_id(struct encoder *encoder, const struct profile_frame *frame)
{
    struct function function = {
        .name = copy_of(encoder, frame->name),
        .file = copy_of(encoder, label_file(frame, encoder->options)),
        .first_line = (uint32_t)MAX(frame->first_line, 0),
    };
    uint32_t known = encoder->functions.count;
    uint32_t id = intern_add(&encoder->functions, bytes_of(&function, sizeof(function))) + 1;
    if (id <= known)
        return id;
    struct buffer *out = &encoder->message;
    size_t opened = protobuf_open(out, PPROF_FUNCTION);
    protobuf_add_number(out, PPROF_ID, id);
    protobuf_add_number(out, PPROF_FUNCTION_NAME, function.name);
    protobuf_add_number(out, PPROF_FUNCTION_FILE, function.file);
    protobuf_add_number(out, PPROF_FUNCTION_FIRST_LINE, function.first_line);
    protobuf_close(out, opened);
    return id;
}

static void add_location(struct encoder *encoder, uint32_t id, const struct profile_frame *frame)
{
    uint32_t mapping = mapping_id(encoder, mapping_of(encoder, frame)),
             function = function_id(encoder, frame);
    struct buffer *out = &encoder->message;
    size_t location = protobuf_open(out, PPROF_LOCATION);
    protobuf_add_number(out, PPROF_ID, id);
    protobuf_add_number(out, PPROF_LOCATION_MAPPING, mapping);
    if (frame->offset && frame->offset < MAPPING_SIZE)
        protobuf_add_number(out, PPROF_LOCATION_ADDRESS, mapping * MAPPING_SIZE + frame->offset);
    size_t line = protobuf_open(out, PPROF_LOCATION_LINE);
    protobuf_add_number(out, PPROF_LINE_FUNCTION, function);
    protobuf_add_number(out, PPROF_LINE_NUMBER, (uint64_t)label_line(frame, encoder->options));
    protobuf_close(out, line);
    protobuf_close(out, location);
}

static void add_label(struct encoder *encoder, const char *key, const char *value)
{
    if (!*value)
        return;
    size_t opened = protobuf_open(&encoder->message, PPROF_SAMPLE_LABEL);
    protobuf_add_number(&encoder->message, PPROF_LABEL_KEY, string_of(encoder, key));
    protobuf_add_number(&encoder->message, PPROF_LABEL_STRING, string_of(encoder, value));
    protobuf_close(&encoder->message, opened);
}

/* Ids are strings too: pprof treats a numeric label as a quantity, and drops one that is zero. */
static void add_id_label(struct encoder *encoder, const char *key, uint64_t id)
{
    char text[24];
    snprintf(text, sizeof(text), "%" PRIu64, id);
    add_label(encoder, key, text);
}

static void add_labels(struct encoder *encoder, const struct profile_labels *labels)
{
    if (labels->pid)
        add_id_label(encoder, "pid", labels->pid);
    if (labels->tid)
        add_id_label(encoder, "tid", labels->tid);
    if (labels->pid || labels->interpreter)
        add_id_label(encoder, "interpreter", labels->interpreter);
    add_label(encoder, "process", profile_string(encoder->profile, labels->command_line));
    add_label(encoder, "thread", profile_string(encoder->profile, labels->thread_name));
    add_label(encoder, "container", profile_string(encoder->profile, labels->container));
    add_label(encoder, "pod", profile_string(encoder->profile, labels->pod));
}

static void add_sample(struct encoder *encoder, const struct profile_event *sample)
{
    const struct profile *profile = encoder->profile;
    struct buffer *out = &encoder->message;
    size_t opened = protobuf_open(out, PPROF_SAMPLE), list = protobuf_open(out, PPROF_SAMPLE_LOCATIONS);
    for (uint32_t id = sample->key.stack; id != EMPTY_STACK; id = profile_stack(profile, id).caller)
        protobuf_add_varint(out, profile_stack(profile, id).frame + 1);
    protobuf_close(out, list);
    list = protobuf_open(out, PPROF_SAMPLE_VALUES);
    protobuf_add_varint(out, sample->ticks);
    protobuf_add_varint(out, format_ticks_to_ns(sample->ticks, profile->info.rate));
    protobuf_close(out, list);
    add_labels(encoder, profile_labels(profile, sample->key.labels));
    protobuf_close(out, opened);
}

static void drain(struct encoder *encoder)
{
    gzip_writer_drain(encoder->gzip, &encoder->message);
    format_flush_if_full(&encoder->compressed, encoder->out);
}

static void add_body(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    /* Readers take the first mapping for the main program. */
    mapping_id(encoder, (struct mapping){.file = string_of(encoder, PPROF_PYTHON_MAPPING)});
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        add_location(encoder, id + 1, profile_frame(profile, id));
        drain(encoder);
    }
    struct vector samples = format_list_samples(profile);
    for (size_t i = 0; i < samples.count; i++) {
        add_sample(encoder, vector_at(&samples, i));
        drain(encoder);
    }
    vector_free(&samples);
    for (uint32_t id = 0; id < encoder->strings.count; id++) {
        protobuf_add_bytes(&encoder->message, PPROF_STRING, intern_get(&encoder->strings, id));
        drain(encoder);
    }
}

static bool write_pprof(const struct profile *profile, const struct format_options *options, FILE *out,
                        struct error *error)
{
    struct encoder encoder = {.profile = profile, .options = options, .out = out};
    encoder.gzip = gzip_writer_create(&encoder.compressed, error);
    if (!encoder.gzip)
        return false;
    string_of(&encoder, "");
    add_header(&encoder);
    add_body(&encoder);
    gzip_writer_finish(encoder.gzip, &encoder.message);
    format_flush(&encoder.compressed, out);
    intern_free(&encoder.strings);
    intern_free(&encoder.mappings);
    intern_free(&encoder.functions);
    buffer_free(&encoder.message);
    buffer_free(&encoder.compressed);
    return true;
}

const struct format pprof_format = {
    .name = "pprof",
    .extension = "pb.gz",
    .media_type = "application/octet-stream",
    .summary = "For go tool pprof and continuous profilers; keeps every label",
    .is_binary = true,
    .write = write_pprof,
};
