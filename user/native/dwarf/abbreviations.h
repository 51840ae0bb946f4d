/* An index of .debug_abbrev, which says what attributes each kind of entry has.
 *
 * The section is read once, from end to end, so it costs nothing that units share a table. */
#pragma once

#include <dwarf.h>

#include "native/dwarf/forms.h"

struct abbreviation {
    uint64_t key;        /* its table's offset, and then its code */
    uint32_t attributes; /* their offset in the section */
    uint16_t tag;
    bool has_children;
};

struct attribute_spec {
    uint64_t name;
    uint64_t form;
    uint64_t constant; /* of DW_FORM_implicit_const */
};

/* A sorted vector of struct abbreviation, which the caller frees. */
struct vector abbreviations_index(struct bytes section, struct budget *budget);
/* NULL if there is none. `first` is NULL, or the table's code 1, which saves a search. */
const struct abbreviation *abbreviations_find(const struct vector *index, uint64_t table, uint64_t code,
                                              const struct abbreviation *first);

/* False at the end of an abbreviation's attributes. It runs for each attribute of each entry, so the common
 * case, of a name and a form in one byte each, makes no call. */
static inline bool abbreviations_next_spec(struct cursor *specs, struct attribute_spec *spec)
{
    const uint8_t *next = specs->bytes.data + specs->offset;
    if (!specs->failed && specs->bytes.size - specs->offset >= 2 && (next[0] | next[1]) < 0x80) {
        spec->name = next[0];
        spec->form = next[1];
        specs->offset += 2;
    } else {
        spec->name = cursor_varint(specs);
        spec->form = cursor_varint(specs);
    }
    spec->constant = spec->form == DW_FORM_implicit_const ? form_read_signed(specs) : 0;
    return spec->name || spec->form;
}
