/* The `text` format: the costliest functions, lines and calls, or what changed since a base. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "format/costs.h"
#include "format/label.h"
#include "format/writers.h"

#define MOST_FUNCTIONS 30
#define MOST_LINES 15
#define MOST_CHANGES 20
#define DEEPEST_CALL 48
#define LEAST_CALL_SHARE 0.01

struct summary {
    const struct profile *profile;
    const struct format_options *options;
    struct tree tree;
    struct buffer text;
};

/* A label or a node, and what ranks it. */
struct row {
    uint32_t id;
    double weight;
    double second_weight;
    const char *label;
};

static int compare_rows(const void *a, const void *b)
{
    const struct row *left = a, *right = b;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    if (left->second_weight != right->second_weight)
        return left->second_weight > right->second_weight ? -1 : 1;
    return strcmp(left->label, right->label);
}

static const char *label_of(const struct summary *summary, uint32_t label)
{
    return (const char *)tree_label(&summary->tree, label).data;
}

static void add_cost(struct summary *summary, uint64_t ticks)
{
    const struct profile_info *info = &summary->profile->info;
    buffer_printf(&summary->text, "%9.3f s %5.1f%%", (double)ticks / info->rate,
                  100 * (double)ticks / (double)info->ticks);
}

/* Sorts the rows and keeps the first few. Returns how many it dropped. */
static size_t keep_top(struct vector *rows, size_t most)
{
    vector_sort(rows, compare_rows);
    size_t dropped = rows->count - MIN(rows->count, most);
    rows->count -= dropped;
    return dropped;
}

static void end_table(struct summary *summary, struct vector *rows, size_t dropped)
{
    if (dropped)
        buffer_printf(&summary->text, "    and %zu more\n", dropped);
    vector_free(rows);
}

static void add_functions(struct summary *summary)
{
    struct cost *costs = costs_by_label(&summary->tree);
    struct vector rows = VECTOR_OF(struct row);
    for (uint32_t id = 0; id < summary->tree.labels.count; id++)
        if (costs[id].total)
            *(struct row *)vector_push(&rows) =
                (struct row){id, (double)costs[id].own, (double)costs[id].total, label_of(summary, id)};
    size_t dropped = keep_top(&rows, MOST_FUNCTIONS);
    buffer_printf(&summary->text, "\n%18s%18s  Function\n", "Own", "Total");
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = vector_at(&rows, i);
        add_cost(summary, costs[row->id].own);
        add_cost(summary, costs[row->id].total);
        buffer_printf(&summary->text, "  %s\n", row->label);
    }
    end_table(summary, &rows, dropped);
    free(costs);
}

/* Pushes the children that are worth a line so that the costliest comes off first. */
static void push_children(const struct summary *summary, uint32_t parent, struct vector *pending)
{
    struct vector rows = VECTOR_OF(struct row);
    for (uint32_t id = tree_node(&summary->tree, parent)->first_child; id != TREE_ROOT;) {
        const struct tree_node *node = tree_node(&summary->tree, id);
        if ((double)node->total >= LEAST_CALL_SHARE * (double)summary->profile->info.ticks)
            *(struct row *)vector_push(&rows) =
                (struct row){id, (double)node->total, 0, label_of(summary, node->label)};
        id = node->next_sibling;
    }
    vector_sort(&rows, compare_rows);
    while (rows.count)
        *(uint32_t *)vector_push(pending) = ((struct row *)vector_at(&rows, --rows.count))->id;
    vector_free(&rows);
}

static void add_calls(struct summary *summary)
{
    struct vector pending = VECTOR_OF(uint32_t);
    buffer_printf(&summary->text, "\n%18s  Calls of 1%% or more\n", "Total");
    push_children(summary, TREE_ROOT, &pending);
    while (pending.count) {
        uint32_t id = *(uint32_t *)vector_at(&pending, --pending.count);
        const struct tree_node *node = tree_node(&summary->tree, id);
        add_cost(summary, node->total);
        buffer_printf(&summary->text, "%*s%s\n", 2 * (int)node->depth, "",
                      node->depth > DEEPEST_CALL ? "..." : label_of(summary, node->label));
        if (node->depth <= DEEPEST_CALL)
            push_children(summary, id, &pending);
    }
    vector_free(&pending);
}

static void add_ranking(struct summary *summary, const char *heading, const uint64_t *ticks)
{
    struct vector rows = VECTOR_OF(struct row);
    for (uint32_t id = 1; id < summary->tree.labels.count; id++)
        if (ticks[id])
            *(struct row *)vector_push(&rows) = (struct row){id, (double)ticks[id], 0, label_of(summary, id)};
    size_t dropped = keep_top(&rows, MOST_LINES);
    if (rows.count)
        buffer_printf(&summary->text, "\n%18s  %s\n", "Time", heading);
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = vector_at(&rows, i);
        add_cost(summary, ticks[row->id]);
        buffer_printf(&summary->text, "  %s\n", row->label);
    }
    end_table(summary, &rows, dropped);
}

/* Time in native code and under markers goes to the Python line that led there. A stack in gil-wait mode has
 * two such lines, the waiter's and the holder's. */
static void add_lines(struct summary *summary)
{
    const struct tree *tree = &summary->tree;
    struct place {
        uint32_t line; /* the label of the innermost Python frame or, with none, of any frame */
        bool is_holder;
    } *places = xcalloc(tree->nodes.count, sizeof(*places));
    uint64_t *own = xcalloc(tree->labels.count, sizeof(*own)),
             *held = xcalloc(tree->labels.count, sizeof(*held));
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct tree_node *node = tree_node(tree, id);
        struct place *place = &places[id];
        *place = places[node->parent];
        if (!place->is_holder && strcmp(label_of(summary, node->label), MARKER_GIL_HOLDER) == 0) {
            own[place->line] += node->total;
            *place = (struct place){.is_holder = true};
        } else if (tree_kind(tree, node->label) == PROFILE_FRAME_PYTHON ||
                   tree_kind(tree, place->line) != PROFILE_FRAME_PYTHON) {
            place->line = node->label;
        }
        (place->is_holder ? held : own)[place->line] += node->own;
    }
    add_ranking(summary,
                summary->profile->info.mode == MODE_GIL_WAIT ? "Waiting in" : "Innermost Python line", own);
    add_ranking(summary, "GIL held by", held);
    free(places);
    free(own);
    free(held);
}

static void charge_states_to_callers(struct summary *summary)
{
    for (uint32_t id = 1; id < summary->tree.nodes.count; id++) {
        struct tree_node *node = tree_node(&summary->tree, id),
                         *caller = tree_node(&summary->tree, node->parent);
        if (node->parent != TREE_ROOT && label_is_thread_state(label_of(summary, node->label))) {
            caller->own += node->own;
            caller->base_own += node->base_own;
            node->own = node->base_own = 0;
        }
    }
}

/* `sign` is 1 for what grew and -1 for what shrank. */
static void add_changes(struct summary *summary, const struct cost *costs, int sign)
{
    double scale = format_base_scale(summary->profile, summary->options), rate = summary->profile->info.rate;
    struct vector rows = VECTOR_OF(struct row);
    for (uint32_t id = 0; id < summary->tree.labels.count; id++) {
        double own = sign * ((double)costs[id].own - (double)costs[id].base_own * scale);
        double total = sign * ((double)costs[id].total - (double)costs[id].base_total * scale);
        if (own >= 0.5 || (own > -0.5 && total >= 0.5))
            *(struct row *)vector_push(&rows) = (struct row){id, own, total, label_of(summary, id)};
    }
    size_t dropped = keep_top(&rows, MOST_CHANGES);
    if (rows.count)
        buffer_printf(&summary->text, "\n%s\n%12s%12s%12s%12s  Function\n", sign > 0 ? "Grew" : "Shrank",
                      "Own", "Total", "Total was", "Total is");
    else
        buffer_printf(&summary->text, "\nNothing %s.\n", sign > 0 ? "grew" : "shrank");
    for (size_t i = 0; i < rows.count; i++) {
        const struct row *row = vector_at(&rows, i);
        buffer_printf(&summary->text, "%+10.3f s%+10.3f s%10.3f s%10.3f s  %s\n", sign * row->weight / rate,
                      sign * row->second_weight / rate, (double)costs[row->id].base_total * scale / rate,
                      (double)costs[row->id].total / rate, row->label);
    }
    end_table(summary, &rows, dropped);
}

static void add_comparison(struct summary *summary)
{
    buffer_add_string(&summary->text,
                      summary->options->normalize ? "Base, scaled to the same total: " : "Base: ");
    label_add_summary(&summary->text, &summary->options->base->info);
    buffer_add_byte(&summary->text, '\n');
    struct cost *costs = costs_by_label(&summary->tree);
    add_changes(summary, costs, 1);
    add_changes(summary, costs, -1);
    free(costs);
}

static bool write_text(const struct profile *profile, const struct format_options *options, FILE *out,
                       struct error *error)
{
    (void)error;
    struct summary summary = {.profile = profile, .options = options};
    text_add_printable(&summary.text, bytes_of_string(label_title(profile, options)));
    buffer_add_byte(&summary.text, '\n');
    label_add_summary(&summary.text, &profile->info);
    buffer_add_byte(&summary.text, '\n');
    struct format_options by_function = costs_function_options(options);
    if (options->base) /* functions move about between two versions of a program */
        by_function.lines = LINES_NONE;
    tree_build(&summary.tree, profile, &by_function);
    charge_states_to_callers(&summary);
    if (options->base) {
        add_comparison(&summary);
    } else if (profile->info.ticks) {
        add_functions(&summary);
        add_calls(&summary);
        tree_free(&summary.tree);
        tree_build(&summary.tree, profile, options);
        add_lines(&summary);
    }
    format_flush(&summary.text, out);
    buffer_free(&summary.text);
    tree_free(&summary.tree);
    return true;
}

const struct format text_format = {
    .name = "text",
    .extension = "txt",
    .media_type = "text/plain; charset=utf-8",
    .summary = "Tables of the costliest functions, calls and lines",
    .can_compare = true,
    .write = write_text,
};
