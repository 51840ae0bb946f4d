/* What `top` is showing, and how keys change that. Touches neither the terminal nor the session. */
#pragma once

#include "top/listing.h"

enum view_overlay {
    OVERLAY_NONE,
    OVERLAY_HELP,
    OVERLAY_OUTPUT, /* the launched program's */
};

/* What a key asks of the view's owner. */
enum view_request {
    REQUEST_NONE,
    REQUEST_QUIT,
    REQUEST_SAVE,
    REQUEST_RESET,
    REQUEST_NEXT_MODE,
};

struct view {
    struct history history;
    struct table table;
    struct table holders; /* in gil-wait mode, for the header */
    struct vector lines;  /* struct listing_line */
    struct vector trail;  /* what Escape goes back to */
    char *scope_name;     /* of the table's scope, or NULL */

    enum listing_order order;
    bool full_filenames;
    struct buffer filter;
    bool is_typing; /* the filter */
    bool is_paused;
    enum view_overlay overlay;
    struct buffer message; /* shown until the next key */

    uint32_t selected_row; /* which the cursor follows; NO_ROW keeps it on the first line */
    size_t cursor;         /* in `lines` */
    size_t first_shown;    /* likewise */
    size_t page_size;
};

void view_init(struct view *view, bool full_filenames);
void view_free(struct view *view);
/* Drops all samples. Must be called before the first slice. */
void view_reset(struct view *view, enum profile_mode mode, uint32_t rate);
void view_add_slice(struct view *view, const struct profile *slice, struct history_usage usage);
enum view_request view_press(struct view *view, uint32_t key);
/* Scrolls so that the cursor is among the `page_size` lines shown. */
void view_fit(struct view *view, size_t page_size);
void view_say(struct view *view, const char *format, ...) PRINTF_LIKE(2, 3);
