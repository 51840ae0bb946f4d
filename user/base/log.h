/* One-line messages for the user. Text from a target is safe to pass: it is made printable. */
#pragma once

#include "base/util.h"

/* `{0}` writes notices to standard error and drops details. */
struct log {
    bool verbose;
    void (*write)(void *context, const char *line); /* in place of standard error */
    void *context;
};

void log_notice(const struct log *log, const char *format, ...) PRINTF_LIKE(2, 3);
/* Shown only with -v. */
void log_detail(const struct log *log, const char *format, ...) PRINTF_LIKE(2, 3);
