#include "native/dwarf/units.h"

#include <dwarf.h>

/* ATTRIBUTE_COUNT if it is not needed. */
static enum attribute attribute_named(uint64_t name)
{
    switch (name) {
    case DW_AT_sibling:
        return ATTRIBUTE_SIBLING;
    case DW_AT_low_pc:
        return ATTRIBUTE_LOW_PC;
    case DW_AT_high_pc:
        return ATTRIBUTE_HIGH_PC;
    case DW_AT_ranges:
        return ATTRIBUTE_RANGES;
    case DW_AT_call_file:
        return ATTRIBUTE_CALL_FILE;
    case DW_AT_call_line:
        return ATTRIBUTE_CALL_LINE;
    case DW_AT_stmt_list:
        return ATTRIBUTE_STMT_LIST;
    case DW_AT_comp_dir:
        return ATTRIBUTE_COMP_DIR;
    case DW_AT_addr_base:
        return ATTRIBUTE_ADDR_BASE;
    case DW_AT_str_offsets_base:
        return ATTRIBUTE_STR_OFFSETS_BASE;
    case DW_AT_rnglists_base:
        return ATTRIBUTE_RNGLISTS_BASE;
    default:
        return ATTRIBUTE_COUNT;
    }
}

static void read_attributes(struct debug_unit *unit, uint32_t specs_offset, struct debug_entry *entry)
{
    struct cursor specs = cursor_at(unit->context.sections->of[DEBUG_ABBREV], specs_offset);
    for (struct attribute_spec spec; !unit->entries.failed && abbreviations_next_spec(&specs, &spec);) {
        struct form_value value = form_read(&unit->context, &unit->entries, spec.form);
        if (spec.form == DW_FORM_implicit_const)
            value.number = spec.constant;
        enum attribute attribute = attribute_named(spec.name);
        if (attribute != ATTRIBUTE_COUNT)
            entry->values[attribute] = value;
    }
}

bool debug_unit_next(struct debug_unit *unit, struct debug_entry *entry)
{
    *entry = (struct debug_entry){0};
    uint64_t code = cursor_varint(&unit->entries);
    if (unit->entries.failed || !budget_take_steps(unit->context.budget, 1))
        return false;
    if (!code)
        return true;
    const struct abbreviation *abbreviation =
        abbreviations_find(unit->abbreviations, unit->abbreviation_table, code, unit->first_abbreviation);
    if (!abbreviation)
        return false;
    entry->tag = abbreviation->tag;
    entry->has_children = abbreviation->has_children;
    read_attributes(unit, abbreviation->attributes, entry);
    return !unit->entries.failed;
}

bool debug_unit_skip_children(struct debug_unit *unit, const struct debug_entry *entry)
{
    struct form_value sibling = entry->values[ATTRIBUTE_SIBLING];
    bool is_in_unit = sibling.form >= DW_FORM_ref1 && sibling.form <= DW_FORM_ref_udata;
    if (!is_in_unit || sibling.number <= unit->entries.offset)
        return false;
    unit->entries = cursor_at(unit->entries.bytes, sibling.number);
    return true;
}

static bool read_header(struct debug_unit *unit)
{
    struct form_context *context = &unit->context;
    struct cursor *header = &unit->entries;
    uint8_t type = DW_UT_compile;
    if (context->version >= 5) {
        type = cursor_u8(header);
        context->address_size = cursor_u8(header);
    }
    unit->abbreviation_table = form_read_fixed(header, context->offset_size);
    if (context->version < 5)
        context->address_size = cursor_u8(header);
    if (type == DW_UT_skeleton)
        cursor_u64(header); /* the id of its split part */
    return !header->failed && (context->address_size == 4 || context->address_size == 8) &&
           (type == DW_UT_compile || type == DW_UT_partial || type == DW_UT_skeleton);
}

bool debug_unit_open(struct debug_unit *unit, struct debug_info *info, struct cursor *section)
{
    unit->context = (struct form_context){.sections = &info->sections, .budget = &info->budget};
    unit->abbreviations = &info->abbreviations;
    unit->entries = form_open_record(&unit->context, section);
    if (!read_header(unit))
        return false;
    unit->first_abbreviation = abbreviations_find(unit->abbreviations, unit->abbreviation_table, 1, NULL);
    if (!debug_unit_next(unit, &unit->root))
        return false;
    unit->context.addresses_base = unit->root.values[ATTRIBUTE_ADDR_BASE].number;
    unit->context.strings_base = unit->root.values[ATTRIBUTE_STR_OFFSETS_BASE].number;
    return true;
}
