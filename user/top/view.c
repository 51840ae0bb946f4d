#include "top/view.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "top/keys.h"

#define MAX_FILTER_SIZE 200

struct trail_step {
    struct table_query query;
    struct table_key selected;
    char *scope_name;
    char *filter;
};

static struct listing_line *line_at(const struct view *view, size_t index)
{
    return vector_at(&view->lines, index);
}

static struct table_row *row_at_cursor(const struct view *view)
{
    return view->lines.count ? vector_at(&view->table.rows, line_at(view, view->cursor)->row) : NULL;
}

static void list_again(struct view *view)
{
    struct listing_options options = {view->order, buffer_string(&view->filter), view->full_filenames};
    listing_build(&view->lines, &view->table, &view->history, &options);
    view->cursor = 0;
    for (size_t i = 0; view->selected_row != NO_ROW && i < view->lines.count; i++)
        if (line_at(view, i)->row == view->selected_row)
            view->cursor = i;
}

static void show(struct view *view, struct table_query query, const struct table_key *selected)
{
    table_build(&view->table, &view->history, &query);
    const uint32_t *row = selected ? map_find(&view->table.indexes, selected) : NULL;
    view->selected_row = row ? *row : NO_ROW;
    view->first_shown = 0;
    list_again(view);
}

static void forget_trail(struct view *view)
{
    for (size_t i = 0; i < view->trail.count; i++) {
        struct trail_step *step = vector_at(&view->trail, i);
        free(step->scope_name);
        free(step->filter);
    }
    vector_free(&view->trail);
    free(view->scope_name);
    view->scope_name = NULL;
}

void view_init(struct view *view, bool full_filenames)
{
    *view = (struct view){
        .lines = VECTOR_OF(struct listing_line),
        .trail = VECTOR_OF(struct trail_step),
        .full_filenames = full_filenames,
        .page_size = 1,
    };
}

void view_free(struct view *view)
{
    forget_trail(view);
    history_free(&view->history);
    table_free(&view->table);
    table_free(&view->holders);
    vector_free(&view->lines);
    buffer_free(&view->filter);
    buffer_free(&view->message);
}

void view_reset(struct view *view, enum profile_mode mode, uint32_t rate)
{
    enum table_view kind = view->table.query.view;
    if (kind == VIEW_DETAIL || (kind == VIEW_HOLDERS && mode != MODE_GIL_WAIT))
        kind = VIEW_FUNCTIONS;
    history_free(&view->history);
    history_init(&view->history, mode, rate);
    forget_trail(view);
    view->is_paused = false;
    table_build(&view->holders, &view->history,
                &(struct table_query){.view = VIEW_HOLDERS, .of_holders = true});
    show(view,
         (struct table_query){
             .view = kind, .by_line = view->table.query.by_line, .of_holders = kind == VIEW_HOLDERS},
         NULL);
}

void view_add_slice(struct view *view, const struct profile *slice, struct history_usage usage)
{
    history_add(&view->history, slice, usage);
    table_follow(&view->table, &view->history);
    if (slice->info.mode == MODE_GIL_WAIT)
        table_follow(&view->holders, &view->history);
    list_again(view);
}

void view_say(struct view *view, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_clear(&view->message);
    buffer_vprintf(&view->message, format, arguments);
    va_end(arguments);
}

void view_fit(struct view *view, size_t page_size)
{
    view->page_size = MAX(page_size, 1);
    size_t last_start = view->lines.count > view->page_size ? view->lines.count - view->page_size : 0;
    view->first_shown = MIN(view->first_shown, MIN(last_start, view->cursor));
    if (view->cursor >= view->first_shown + view->page_size)
        view->first_shown = view->cursor + 1 - view->page_size;
}

static void move_cursor(struct view *view, int64_t distance)
{
    if (!view->lines.count)
        return;
    int64_t to = MAX(0, MIN((int64_t)view->cursor + distance, (int64_t)view->lines.count - 1));
    if (line_at(view, (size_t)to)->row == NO_ROW) /* a heading is never first or last */
        to += distance < 0 ? -1 : 1;
    view->cursor = (size_t)to;
    view->selected_row = to ? line_at(view, view->cursor)->row : NO_ROW;
}

static void switch_to(struct view *view, enum table_view kind)
{
    if (kind == VIEW_HOLDERS && view->history.profile->info.mode != MODE_GIL_WAIT) {
        view_say(view, "The GIL's holders are known in gil-wait mode: press m until it comes.");
        return;
    }
    struct table_query query = view->table.query;
    query.view = kind;
    query.of_holders = kind == VIEW_HOLDERS;
    if (kind >= VIEW_THREADS && kind <= VIEW_CONTAINERS) {
        forget_trail(view);
        query.scope = (struct table_group){0};
    }
    show(view, query, NULL);
}

static void go_into(struct view *view)
{
    const struct table_row *row = row_at_cursor(view);
    struct table_query query = view->table.query;
    if (!row || (query.view == VIEW_DETAIL && row->key.section <= SECTION_LINES))
        return;
    *(struct trail_step *)vector_push(&view->trail) = (struct trail_step){
        .query = query,
        .selected = row->key,
        .scope_name = view->scope_name ? xstrdup(view->scope_name) : NULL,
        .filter = buffer_release(&view->filter),
    };
    if (table_has_groups(&view->table)) {
        struct row_label label = {0};
        row_label_set(&label, &view->table, row, view->history.profile, false);
        free(view->scope_name);
        view->scope_name = buffer_release(&label.name);
        row_label_free(&label);
        query.view = VIEW_FUNCTIONS;
        query.scope = row->key.group;
    } else {
        query.view = VIEW_DETAIL;
        query.function = row->key.function;
    }
    show(view, query, NULL);
}

static void go_back(struct view *view)
{
    if (view->filter.size) {
        buffer_clear(&view->filter);
        list_again(view);
    } else if (view->trail.count) {
        struct trail_step *step = vector_at(&view->trail, --view->trail.count);
        free(view->scope_name);
        view->scope_name = step->scope_name;
        buffer_add_string(&view->filter, step->filter);
        free(step->filter);
        show(view, step->query, &step->selected);
    }
}

/* Closing what is closed already goes to its caller. */
static void fold(struct view *view, enum table_fold wanted)
{
    struct table_row *row = row_at_cursor(view);
    if (!row)
        return;
    view->selected_row = line_at(view, view->cursor)->row;
    if (wanted == FOLD_CLOSED && !line_at(view, view->cursor)->is_open)
        view->selected_row = row->key.parent;
    else
        row->fold = wanted;
    list_again(view);
}

static bool navigate(struct view *view, uint32_t key)
{
    bool is_tree = view->table.query.view == VIEW_TREE;
    if (key == TOP_KEY_UP || key == TOP_KEY_DOWN)
        move_cursor(view, key == TOP_KEY_UP ? -1 : 1);
    else if (key == TOP_KEY_PAGE_UP || key == TOP_KEY_PAGE_DOWN)
        move_cursor(view, (key == TOP_KEY_PAGE_UP ? -1 : 1) * (int64_t)view->page_size);
    else if (key == TOP_KEY_HOME || key == TOP_KEY_END)
        move_cursor(view, key == TOP_KEY_HOME ? INT32_MIN : INT32_MAX);
    else if (is_tree && (key == TOP_KEY_LEFT || key == TOP_KEY_RIGHT))
        fold(view, key == TOP_KEY_LEFT ? FOLD_CLOSED : FOLD_OPEN);
    else if (key == TOP_KEY_ENTER || key == TOP_KEY_RIGHT)
        go_into(view);
    else if (key == TOP_KEY_ESCAPE || key == TOP_KEY_BACKSPACE || key == TOP_KEY_LEFT)
        go_back(view);
    else
        return false;
    return true;
}

static void type_filter(struct view *view, uint32_t key)
{
    struct buffer *filter = &view->filter;
    if (key == TOP_KEY_BACKSPACE) {
        while (filter->size && (filter->data[--filter->size] & 0xc0) == 0x80)
            continue;
    } else if (key >= TOP_KEY_NONE) {
        view->is_typing = false;
        if (key != TOP_KEY_ENTER && filter->size)
            navigate(view, key);
        return;
    } else if (key >= ' ' && filter->size < MAX_FILTER_SIZE) {
        text_add_character(filter, key);
    }
    view->selected_row = NO_ROW;
    list_again(view);
}

static void toggle_lines(struct view *view)
{
    struct table_query query = view->table.query;
    query.by_line = !query.by_line;
    show(view, query, NULL);
}

static enum view_request run_command(struct view *view, char letter)
{
    static const char view_letters[] = "fctpng"; /* by enum table_view */
    const char *view_letter = strchr(view_letters, letter);
    if (view_letter) {
        switch_to(view, (enum table_view)(view_letter - view_letters));
    } else if (letter >= '1' && letter <= '4') {
        view->order = (enum listing_order)(letter - '1');
        view->selected_row = NO_ROW;
        list_again(view);
    } else if (letter == 'j' || letter == 'k') {
        move_cursor(view, letter == 'k' ? -1 : 1);
    } else if (letter == 'l') {
        toggle_lines(view);
    } else if (letter == 'r') {
        return REQUEST_RESET;
    } else if (letter == ' ') {
        view->is_paused = !view->is_paused;
    } else if (letter == '/') {
        view->is_typing = view->table.query.view != VIEW_DETAIL;
    } else if (letter == '?' || letter == 'h' || letter == 'o') {
        view->overlay = letter == 'o' ? OVERLAY_OUTPUT : OVERLAY_HELP;
    } else if (letter == 's' || letter == 'm') {
        return letter == 's' ? REQUEST_SAVE : REQUEST_NEXT_MODE;
    }
    return letter == 'q' || letter == 'x' ? REQUEST_QUIT : REQUEST_NONE;
}

enum view_request view_press(struct view *view, uint32_t key)
{
    if (key == TOP_KEY_NONE)
        return REQUEST_NONE;
    buffer_clear(&view->message);
    if (view->overlay != OVERLAY_NONE)
        view->overlay = OVERLAY_NONE;
    else if (view->is_typing)
        type_filter(view, key);
    else if (!navigate(view, key) && key >= ' ' && key <= '~')
        return run_command(view, (char)tolower((int)key));
    return REQUEST_NONE;
}
