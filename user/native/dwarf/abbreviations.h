/* An index of .debug_abbrev, which says what attributes each kind of entry has.
 *
 * The section is read once, from end to end, so it costs nothing that units share a table. */
#pragma once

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
/* False at the end of an abbreviation's attributes. */
bool abbreviations_next_spec(struct cursor *attributes, struct attribute_spec *spec);
