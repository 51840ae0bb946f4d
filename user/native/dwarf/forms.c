#include "native/dwarf/forms.h"

#include <dwarf.h>

uint64_t form_read_fixed(struct cursor *cursor, size_t size)
{
    struct bytes bytes = cursor_take(cursor, size);
    uint64_t number = 0;
    for (size_t i = bytes.size; i > 0; i--)
        number = number << 8 | bytes.data[i - 1];
    return number;
}

uint64_t form_read_signed(struct cursor *cursor)
{
    size_t start = cursor->offset;
    uint64_t number = cursor_varint(cursor);
    size_t bits = 7 * (cursor->offset - start);
    return bits && bits < 64 && number >> (bits - 1) ? number | UINT64_MAX << bits : number;
}

struct cursor form_open_record(struct form_context *context, struct cursor *section)
{
    struct cursor start = *section;
    uint64_t size = cursor_u32(section);
    context->offset_size = size == UINT32_MAX ? 8 : 4;
    if (size == UINT32_MAX)
        size = cursor_u64(section);
    size_t length_size = section->offset - start.offset;
    cursor_take(section, size);
    struct cursor record = cursor_at(cursor_take(&start, section->offset - start.offset), length_size);
    context->version = cursor_u16(&record);
    record.failed |= context->version < 2 || context->version > 5;
    return record;
}

/* 0 if the form has no fixed size that a number can hold. */
static size_t fixed_size(const struct form_context *context, uint64_t form)
{
    switch (form) {
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_addr:
        return context->address_size;
    case DW_FORM_ref_addr:
        return context->version == 2 ? context->address_size : context->offset_size;
    case DW_FORM_sec_offset:
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
    case DW_FORM_GNU_ref_alt:
        return context->offset_size;
    default:
        return 0;
    }
}

static uint64_t pass_block(struct cursor *cursor, uint64_t size)
{
    cursor_take(cursor, size);
    return 0;
}

/* The search for its end is paid for even if it finds none. */
static const char *read_string(struct cursor *cursor, struct budget *budget)
{
    size_t remaining = cursor_remaining(cursor);
    struct bytes text = cursor_string(cursor);
    budget_take_steps(budget, cursor->failed ? remaining : text.size);
    return (const char *)text.data;
}

static uint64_t read_variable(struct cursor *cursor, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
        return 1;
    case DW_FORM_implicit_const: /* it is in the abbreviation */
        return 0;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return cursor_varint(cursor);
    case DW_FORM_sdata:
        return form_read_signed(cursor);
    case DW_FORM_block1:
        return pass_block(cursor, cursor_u8(cursor));
    case DW_FORM_block2:
        return pass_block(cursor, cursor_u16(cursor));
    case DW_FORM_block4:
        return pass_block(cursor, cursor_u32(cursor));
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return pass_block(cursor, cursor_varint(cursor));
    case DW_FORM_data16:
        return pass_block(cursor, 16);
    default:
        cursor->failed = true;
        return 0;
    }
}

struct form_value form_read(const struct form_context *context, struct cursor *cursor, uint64_t form)
{
    cursor->failed |= !budget_take_steps(context->budget, 1);
    if (form == DW_FORM_indirect)
        form = cursor_varint(cursor);
    if (form == DW_FORM_string)
        return (struct form_value){.form = form, .text = read_string(cursor, context->budget)};
    size_t size = fixed_size(context, form);
    uint64_t number = size ? form_read_fixed(cursor, size) : read_variable(cursor, form);
    return (struct form_value){.form = form, .number = number};
}

uint64_t form_table_item(struct bytes section, uint64_t base, uint64_t index, size_t item_size)
{
    struct cursor table = cursor_at(section, base);
    cursor_take(&table, MIN(index, UINT32_MAX) * item_size);
    return form_read_fixed(&table, item_size);
}

bool form_is_address(struct form_value value)
{
    return value.form == DW_FORM_addr || value.form == DW_FORM_addrx ||
           (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

uint64_t form_address(const struct form_context *context, struct form_value value)
{
    if (!form_is_address(value))
        return 0;
    if (value.form == DW_FORM_addr)
        return value.number;
    return form_table_item(context->sections->of[DEBUG_ADDR], context->addresses_base, value.number,
                           context->address_size);
}

static const char *string_at(const struct form_context *context, enum debug_section which, uint64_t offset)
{
    struct bytes strings = context->sections->of[which];
    return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

const char *form_string(const struct form_context *context, struct form_value value)
{
    switch (value.form) {
    case DW_FORM_string:
        return value.text;
    case DW_FORM_strp:
        return string_at(context, DEBUG_STR, value.number);
    case DW_FORM_line_strp:
        return string_at(context, DEBUG_LINE_STR, value.number);
    case DW_FORM_GNU_strp_alt:
        return string_at(context, DEBUG_SUPPLEMENT_STR, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
        return string_at(context, DEBUG_STR,
                         form_table_item(context->sections->of[DEBUG_STR_OFFSETS], context->strings_base,
                                         value.number, context->offset_size));
    default:
        return NULL;
    }
}
