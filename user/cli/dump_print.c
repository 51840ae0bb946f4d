#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "cli/dump_model.h"

/* The stream keeps any error for whoever closes it. */
static void write_out(struct buffer *out, FILE *stream)
{
    fputs(buffer_string(out), stream);
    buffer_clear(out);
}

static void add_printable(struct buffer *out, const char *before, const char *text)
{
    buffer_add_string(out, before);
    text_add_printable(out, bytes_of_string(text));
}

static void add_text_locals(struct buffer *out, const struct dump *dump, const struct dump_frame *frame)
{
    for (size_t i = 0; i < frame->local_count; i++) {
        const struct dump_local *local = vector_at(&dump->locals, frame->first_local + i);
        if (i == 0 || local->is_argument != local[-1].is_argument)
            buffer_printf(out, "        %s:\n", local->is_argument ? "Arguments" : "Locals");
        add_printable(out, "            ", local->name);
        add_printable(out, ": ", local->repr);
        buffer_add_byte(out, '\n');
    }
}

static void add_text_frame(struct buffer *out, const struct dump *dump, const struct dump_frame *frame)
{
    add_printable(out, "    ", frame->name);
    if (frame->filename[0]) {
        add_printable(out, " (", dump->options.full_filenames ? frame->filename : frame->short_filename);
        if (frame->line)
            buffer_printf(out, ":%d", frame->line);
        buffer_add_byte(out, ')');
    }
    buffer_add_byte(out, '\n');
    add_text_locals(out, dump, frame);
}

static void add_task_heading(struct buffer *out, const struct dump_thread *thread)
{
    const struct dump_task *task = &thread->task;
    buffer_printf(out, "%c%s 0x%" PRIx64 " (%s)", toupper(task->kind[0]), task->kind + 1, task->address,
                  thread->is_active ? "running" : "suspended");
    add_printable(out, ": \"", thread->name);
    if (task->awaiter)
        add_printable(out, "\", awaited by \"", task->awaiter_name);
    buffer_add_string(out, "\"\n");
}

static void add_text_heading(struct buffer *out, const struct dump_thread *thread)
{
    if (thread->tid)
        buffer_printf(out, "Thread %" PRIu64, thread->tid);
    else
        buffer_printf(out, "Thread 0x%" PRIX64, thread->thread_id);
    buffer_printf(out, " (%s%s%s)", thread->is_active ? "active" : "idle", thread->owns_gil ? "+gil" : "",
                  thread->is_collecting ? "+gc" : "");
    if (thread->name) {
        add_printable(out, ": \"", thread->name);
        buffer_add_byte(out, '"');
    }
    buffer_add_byte(out, '\n');
}

void dump_print_text(const struct dump *dump, FILE *stream)
{
    struct buffer out = {0};
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct dump_process *process = vector_at(&dump->processes, i);
        buffer_printf(&out, "%sProcess %" PRIu32, i ? "\n" : "", process->pid);
        add_printable(&out, ": ", process->command_line);
        buffer_printf(&out, "\nPython v%s", process->version.text);
        add_printable(&out, " (", process->executable);
        buffer_add_string(&out, ")\n");
        if (process->parent_pid)
            buffer_printf(&out, "Parent Process %" PRIu32 "\n", process->parent_pid);
        buffer_add_byte(&out, '\n');
        for (size_t j = 0; j < process->threads.count; j++) {
            const struct dump_thread *thread = vector_at(&process->threads, j);
            (thread->task.kind ? add_task_heading : add_text_heading)(&out, thread);
            for (size_t k = 0; k < thread->frames.count; k++) {
                add_text_frame(&out, dump, vector_at(&thread->frames, k));
                write_out(&out, stream);
            }
        }
    }
    write_out(&out, stream);
    buffer_free(&out);
}

static void add_json_text(struct buffer *out, const char *before, const char *text)
{
    buffer_add_string(out, before);
    if (text)
        text_add_json(out, bytes_of_string(text));
    else
        buffer_add_string(out, "null");
}

static const char *json_flag(bool flag)
{
    return flag ? "true" : "false";
}

static void add_json_locals(struct buffer *out, const struct dump *dump, const struct dump_frame *frame)
{
    buffer_add_byte(out, '[');
    for (size_t i = 0; i < frame->local_count; i++) {
        const struct dump_local *local = vector_at(&dump->locals, frame->first_local + i);
        add_json_text(out, i ? ",\n        {\"name\": " : "\n        {\"name\": ", local->name);
        buffer_printf(out, ", \"addr\": %" PRIu64 ", \"arg\": %s", local->address,
                      json_flag(local->is_argument));
        add_json_text(out, ", \"repr\": ", local->repr);
        buffer_add_byte(out, '}');
    }
    buffer_add_string(out, frame->local_count ? "\n      ]" : "]");
}

static void add_json_frame(struct buffer *out, const struct dump *dump, const struct dump_frame *frame)
{
    add_json_text(out, "\n      {\"name\": ", frame->name);
    add_json_text(out, ", \"filename\": ", frame->filename);
    add_json_text(out, ", \"module\": ", frame->module);
    add_json_text(out, ", \"short_filename\": ", frame->short_filename);
    buffer_printf(out, ", \"line\": %d, \"locals\": ", frame->line);
    if (dump->options.locals)
        add_json_locals(out, dump, frame);
    else
        buffer_add_string(out, "null");
    buffer_add_byte(out, '}');
}

static void add_json_members(struct buffer *out, const struct dump_process *process,
                             const struct dump_thread *thread)
{
    buffer_printf(out, "\n    \"pid\": %" PRIu32 ",\n    \"thread_id\": %" PRIu64, process->pid,
                  thread->thread_id);
    if (thread->tid)
        buffer_printf(out, ",\n    \"os_thread_id\": %" PRIu64, thread->tid);
    else
        buffer_add_string(out, ",\n    \"os_thread_id\": null");
    add_json_text(out, ",\n    \"thread_name\": ", thread->name);
    buffer_printf(out, ",\n    \"interpreter_id\": %" PRIu32, thread->interpreter);
    buffer_printf(out, ",\n    \"active\": %s,\n    \"owns_gil\": %s,\n    \"in_gc\": %s",
                  json_flag(thread->is_active), json_flag(thread->owns_gil),
                  json_flag(thread->is_collecting));
    if (!thread->task.kind)
        return;
    buffer_printf(out, ",\n    \"task\": {\"kind\": \"%s\", \"addr\": %" PRIu64, thread->task.kind,
                  thread->task.address);
    if (thread->task.awaiter)
        buffer_printf(out, ", \"awaited_by\": %" PRIu64 "}", thread->task.awaiter);
    else
        buffer_add_string(out, ", \"awaited_by\": null}");
}

void dump_print_json(const struct dump *dump, FILE *stream)
{
    struct buffer out = {0};
    const char *separator = "";
    buffer_add_byte(&out, '[');
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct dump_process *process = vector_at(&dump->processes, i);
        for (size_t j = 0; j < process->threads.count; j++) {
            const struct dump_thread *thread = vector_at(&process->threads, j);
            buffer_printf(&out, "%s\n  {", separator);
            separator = ",";
            add_json_members(&out, process, thread);
            buffer_add_string(&out, ",\n    \"frames\": [");
            for (size_t k = 0; k < thread->frames.count; k++) {
                buffer_add_string(&out, k ? "," : "");
                add_json_frame(&out, dump, vector_at(&thread->frames, k));
                write_out(&out, stream);
            }
            buffer_add_string(&out, "\n    ]\n  }");
        }
    }
    buffer_add_string(&out, "\n]\n");
    write_out(&out, stream);
    buffer_free(&out);
}
