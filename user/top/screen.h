/* Composes lines that fit the terminal, and sends only those that changed, so that nothing flickers. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ACCENT,
    STYLE_WARNING,
    STYLE_NATIVE,
    STYLE_KERNEL,
    STYLE_COUNT,
};

enum screen_kind {
    SCREEN_TEXT, /* lines of any length, with no escape sequences */
    SCREEN_MONOCHROME,
    SCREEN_COLOUR,
};

struct screen {
    enum screen_kind kind;
    int columns;
    int rows;
    int row;    /* being composed */
    int column; /* likewise */
    bool is_highlighted;
    struct buffer line;
    struct buffer scratch;
    struct vector shown;  /* a struct buffer for each row of the terminal */
    struct buffer output; /* for the terminal: all that changed since screen_begin */
};

void screen_init(struct screen *screen, enum screen_kind kind);
void screen_free(struct screen *screen);
/* Has the next picture sent whole. */
void screen_forget(struct screen *screen);

void screen_begin(struct screen *screen, int columns, int rows);
/* The text is made printable, and cut with an ellipsis at the edge. */
void screen_add(struct screen *screen, enum style style, const char *text);
void screen_printf(struct screen *screen, enum style style, const char *format, ...) PRINTF_LIKE(3, 4);
/* Shows the line, which is still empty, in reverse video. */
void screen_highlight(struct screen *screen);
void screen_end_line(struct screen *screen);
/* Adds empty lines until `row` is the next one. */
void screen_skip_to(struct screen *screen, int row);

static inline int screen_room(const struct screen *screen)
{
    return screen->columns - screen->column;
}

/* The columns that valid UTF-8 takes up. */
int screen_width_of(struct bytes text);
