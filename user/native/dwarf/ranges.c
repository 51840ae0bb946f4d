#include "native/dwarf/ranges.h"

#include <dwarf.h>

static struct cursor open_items(const struct debug_unit *unit, struct form_value list)
{
    const struct form_context *context = &unit->context;
    struct bytes section = context->sections->of[context->version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES];
    if (list.form != DW_FORM_rnglistx)
        return cursor_at(section, list.number);
    uint64_t table = unit->root.values[ATTRIBUTE_RNGLISTS_BASE].number;
    return cursor_at(section, table + form_table_item(section, table, list.number, context->offset_size));
}

struct range_list range_list_of(const struct debug_unit *unit, const struct debug_entry *entry)
{
    const struct form_context *context = &unit->context;
    struct form_value low = entry->values[ATTRIBUTE_LOW_PC], high = entry->values[ATTRIBUTE_HIGH_PC];
    struct range_list list = {.unit = unit};
    if (low.form && high.form) {
        list.single.start = form_address(context, low);
        list.single.end =
            form_is_address(high) ? form_address(context, high) : list.single.start + high.number;
    } else if (entry->values[ATTRIBUTE_RANGES].form) {
        list.items = open_items(unit, entry->values[ATTRIBUTE_RANGES]);
        list.base = form_address(context, unit->root.values[ATTRIBUTE_LOW_PC]);
    }
    return list;
}

static uint64_t read_address(struct range_list *list, uint64_t form)
{
    return form_address(&list->unit->context, form_read(&list->unit->context, &list->items, form));
}

static struct address_range from_base(const struct range_list *list, uint64_t start, uint64_t end)
{
    bool wraps = list->base + start < start;
    return wraps ? (struct address_range){0} : (struct address_range){list->base + start, list->base + end};
}

/* Up to DWARF 4. The result is empty for an item that is no range. */
static struct address_range read_pair(struct range_list *list)
{
    uint64_t start = read_address(list, DW_FORM_addr), end = read_address(list, DW_FORM_addr);
    if (start == UINT64_MAX >> (64 - 8 * list->unit->context.address_size))
        list->base = end;
    else if (start || end)
        return from_base(list, start, end);
    else
        list->items = (struct cursor){0};
    return (struct address_range){0};
}

/* The same for DWARF 5. */
static struct address_range read_item(struct range_list *list)
{
    uint8_t kind = cursor_u8(&list->items);
    uint64_t start, form = kind <= DW_RLE_startx_length ? DW_FORM_addrx : DW_FORM_addr;
    switch (kind) {
    case DW_RLE_offset_pair:
        start = cursor_varint(&list->items);
        return from_base(list, start, cursor_varint(&list->items));
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        start = read_address(list, form);
        return (struct address_range){start, read_address(list, form)};
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        start = read_address(list, form);
        return (struct address_range){start, start + cursor_varint(&list->items)};
    case DW_RLE_base_addressx:
    case DW_RLE_base_address:
        list->base = read_address(list, form);
        break;
    default:
        list->items = (struct cursor){0};
    }
    return (struct address_range){0};
}

bool range_list_next(struct range_list *list, struct address_range *range)
{
    const struct form_context *context = &list->unit->context;
    *range = list->single;
    list->single = (struct address_range){0};
    while (!range_holds_code(*range)) {
        if (!cursor_remaining(&list->items) || !budget_take_steps(context->budget, 1))
            return false;
        *range = context->version >= 5 ? read_item(list) : read_pair(list);
    }
    return !list->items.failed;
}
