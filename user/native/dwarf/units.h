/* The units of .debug_info, and the tree of entries in each. */
#pragma once

#include "native/dwarf/abbreviations.h"

/* What the units of a file share. */
struct debug_info {
    struct debug_sections sections;
    struct vector abbreviations;
    struct budget budget;
};

/* The attributes that source lines need. */
enum attribute {
    ATTRIBUTE_SIBLING,
    ATTRIBUTE_LOW_PC,
    ATTRIBUTE_HIGH_PC,
    ATTRIBUTE_RANGES,
    ATTRIBUTE_CALL_FILE,
    ATTRIBUTE_CALL_LINE,
    ATTRIBUTE_STMT_LIST,
    ATTRIBUTE_COMP_DIR,
    ATTRIBUTE_ADDR_BASE,
    ATTRIBUTE_STR_OFFSETS_BASE,
    ATTRIBUTE_RNGLISTS_BASE,
    ATTRIBUTE_COUNT,
};

struct debug_entry {
    uint16_t tag; /* 0 ends a list of children */
    bool has_children;
    struct form_value values[ATTRIBUTE_COUNT];
};

/* It borrows from the debug_info, and owns nothing. */
struct debug_unit {
    struct form_context context;
    const struct vector *abbreviations;
    uint64_t abbreviation_table;
    const struct abbreviation *first_abbreviation;
    struct debug_entry root;
    struct cursor entries; /* at the next one */
};

/* Moves the cursor, which is in .debug_info, past one unit. False if that is damaged or only holds types. */
bool debug_unit_open(struct debug_unit *unit, struct debug_info *info, struct cursor *section);
/* Entries come in the order of the file: each before its children. False if there are no more. */
bool debug_unit_next(struct debug_unit *unit, struct debug_entry *entry);
/* Jumps over the children of the entry that was just read. False if it does not say where they end. */
bool debug_unit_skip_children(struct debug_unit *unit, const struct debug_entry *entry);
