#include "native/dwarf/calls.h"

#include <dwarf.h>

/* Depths count from 1, for the children of the root. The tree may be of any depth, so there is no stack. */
struct walk {
    struct debug_unit *unit;
    struct vector calls;
    size_t depth;
    size_t function_depth; /* of the outermost function that the walk is in, or 0 */
    size_t ignored_depth;  /* of the entry whose children are being passed, or 0 */
    size_t dropped_depth;  /* of the outermost function that the linker dropped, or 0 */
    size_t kept_depth;     /* of a function within that one, such as a local class's, that it kept; or 0 */
};

static void add_call(struct walk *walk, const struct debug_entry *entry)
{
    struct inlined_call call = {.place = {(uint32_t)entry->values[ATTRIBUTE_CALL_FILE].number,
                                          (uint32_t)entry->values[ATTRIBUTE_CALL_LINE].number}};
    if (!entry->values[ATTRIBUTE_CALL_FILE].form)
        call.place.file = UINT32_MAX;
    for (struct range_list list = range_list_of(walk->unit, entry); range_list_next(&list, &call.range);)
        budget_push(walk->unit->context.budget, &walk->calls, &call);
}

/* The calls in such a function are at offsets from 0, where real code can be. */
static bool was_dropped(const struct debug_unit *unit, const struct debug_entry *function)
{
    struct range_list list = range_list_of(unit, function);
    return (function->values[ATTRIBUTE_LOW_PC].form || function->values[ATTRIBUTE_RANGES].form) &&
           !range_list_next(&list, &(struct address_range){0});
}

static void enter(struct walk *walk, const struct debug_entry *entry)
{
    bool is_function = entry->tag == DW_TAG_subprogram;
    bool is_dropped = is_function && was_dropped(walk->unit, entry);
    bool is_ignored =
        walk->ignored_depth || entry->tag == DW_TAG_inlined_subroutine || (is_dropped && walk->kept_depth);
    /* GCC says where types end, and puts code in those alone that are local to a function. */
    bool may_hold_code =
        is_function || walk->function_depth || entry->tag == DW_TAG_namespace || entry->tag == DW_TAG_module;
    if ((is_ignored || !may_hold_code) && debug_unit_skip_children(walk->unit, entry))
        return;
    if (is_ignored && !walk->ignored_depth)
        walk->ignored_depth = walk->depth;
    if (is_function && !walk->function_depth)
        walk->function_depth = walk->depth;
    if (is_dropped && !walk->dropped_depth)
        walk->dropped_depth = walk->depth;
    if (is_function && !is_dropped && walk->dropped_depth && !walk->kept_depth)
        walk->kept_depth = walk->depth;
    walk->depth++;
}

static void leave(struct walk *walk)
{
    walk->depth--;
    size_t *marks[] = {&walk->function_depth, &walk->ignored_depth, &walk->dropped_depth, &walk->kept_depth};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (*marks[i] == walk->depth)
            *marks[i] = 0;
}

struct vector inlined_calls_index(struct debug_unit *unit)
{
    struct walk walk = {
        .unit = unit, .calls = VECTOR_OF(struct inlined_call), .depth = unit->root.has_children};
    for (struct debug_entry entry; walk.depth && debug_unit_next(unit, &entry);) {
        if (entry.tag == DW_TAG_inlined_subroutine && !walk.ignored_depth &&
            (!walk.dropped_depth || walk.kept_depth))
            add_call(&walk, &entry);
        if (entry.has_children)
            enter(&walk, &entry);
        else if (!entry.tag)
            leave(&walk);
    }
    vector_sort(&walk.calls, compare_addresses);
    return walk.calls;
}
