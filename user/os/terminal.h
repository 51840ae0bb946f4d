/* The user's terminal, taken over for a full-screen view. At most one is open at a time.
 *
 * It is given back as it was on terminal_close, while pyebpf is suspended, and if pyebpf exits or crashes. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct terminal;

struct terminal_size {
    int columns;
    int rows;
};

/* Whether standard input and output are both a terminal that understands VT sequences. */
bool terminal_is_present(void);
struct terminal *terminal_open(struct error *error);
/* Accepts NULL. */
void terminal_close(struct terminal *terminal);

struct terminal_size terminal_size(struct terminal *terminal);
/* UTF-8 and VT sequences. */
void terminal_write(struct terminal *terminal, struct bytes text);
/* Appends what has been typed, in the same form, without waiting. False once the terminal is gone. */
bool terminal_read(struct terminal *terminal, struct buffer *typed);
/* To be called often: this is where Ctrl-Z takes effect. True if the screen has lost its contents. */
bool terminal_attend(struct terminal *terminal);

/* Creates an empty private file for output that must be kept off the screen, and returns its path.
 * The caller removes the file and frees the path. */
char *terminal_create_side_file(struct error *error);

/* The alternate screen, with no cursor and no wrapping; and the way back. */
#define TERMINAL_ENTER "\033[?1049h\033[?25l\033[?7l"
#define TERMINAL_LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"
