#include "base/log.h"

#include "base/buffer.h"
#include "base/text.h"

PRINTF_LIKE(2, 0) static void write_line(const struct log *log, const char *format, va_list arguments)
{
    struct buffer raw = {0}, line = {0};
    buffer_vprintf(&raw, format, arguments);
    text_add_printable(&line, buffer_bytes(&raw));
    if (log->write)
        log->write(log->context, buffer_string(&line));
    else
        fprintf(stderr, "pyebpf: %s\n", buffer_string(&line));
    fflush(stderr); /* it is buffered on Windows */
    buffer_free(&raw);
    buffer_free(&line);
}

void log_notice(const struct log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(log, format, arguments);
    va_end(arguments);
}

void log_detail(const struct log *log, const char *format, ...)
{
    if (!log->verbose)
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(log, format, arguments);
    va_end(arguments);
}
