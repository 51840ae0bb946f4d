/* The forms in which DWARF stores numbers, addresses and strings. */
#pragma once

#include "base/cursor.h"
#include "native/dwarf/budget.h"
#include "native/dwarf/sections.h"

/* What it takes to read the values of one unit or line program. */
struct form_context {
    const struct debug_sections *sections;
    struct budget *budget;
    uint16_t version;
    uint8_t offset_size;
    uint8_t address_size;
    uint64_t addresses_base; /* in .debug_addr */
    uint64_t strings_base;   /* in .debug_str_offsets */
};

struct form_value {
    uint64_t form; /* 0 if there is no value */
    uint64_t number;
    const char *text; /* if it is a string that is stored in place */
};

/* Little-endian, of 1 to 8 bytes. */
uint64_t form_read_fixed(struct cursor *cursor, size_t size);
/* Signed LEB128, in two's complement. */
uint64_t form_read_signed(struct cursor *cursor);
/* Passes a whole unit or line program, and sets the context's offset size and version from its start. The
 * result spans the record, and stands after the version. It has failed if that is not 2 to 5. */
struct cursor form_open_record(struct form_context *context, struct cursor *section);

/* Blocks are passed over. Fails the cursor if the form is unknown or the budget is spent. */
struct form_value form_read(const struct form_context *context, struct cursor *cursor, uint64_t form);

/* Item `index` of a table of numbers that starts at `base`. 0 if there is none. */
uint64_t form_table_item(struct bytes section, uint64_t base, uint64_t index, size_t item_size);
bool form_is_address(struct form_value value);
/* 0 if it is none. */
uint64_t form_address(const struct form_context *context, struct form_value value);
/* NULL if it is none. It has an end, but that may be as far away as its section's. */
const char *form_string(const struct form_context *context, struct form_value value);
