/* Turns a file's call-frame information into rules that take a few additions and loads to follow. */
#pragma once

#include "native/cpu.h"
#include "native/eh_frame.h"

/* Besides the registers. */
enum {
    BASE_CFA = CPU_REGISTER_COUNT, /* the caller's stack pointer */
    BASE_ZERO,
    BASE_UNKNOWN,
};

/* `base + offset`, or with `is_loaded` the word at that address plus `addend`. */
struct rule_value {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    bool is_loaded;
};

enum rule_kind {
    RULE_NONE,
    RULE_CALL,
    RULE_SIGNAL, /* the caller was interrupted, and has made no call */
    RULE_OUTERMOST,
};

/* How to get the caller's registers at one instruction. */
struct unwind_rule {
    enum rule_kind kind;
    struct rule_value cfa;
    struct rule_value return_address;
    struct rule_value frame_pointer;
    struct rule_value spare;
};

struct rule_table;

/* NULL if the file has no usable call-frame information. */
struct rule_table *rule_table_create(const struct elf_file *file);
void rule_table_destroy(struct rule_table *table);
/* For a link-time address. `function` is left alone if nothing covers it. The table may be NULL. */
struct unwind_rule rule_table_find(struct rule_table *table, uint64_t address, struct code_range *function);
