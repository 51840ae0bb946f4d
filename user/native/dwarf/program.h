/* A unit's line program, whose rows give the source of each instruction.
 *
 * It is run once, and only a row here and there is kept. A look-up runs the short stretch after one. */
#pragma once

#include "native/dwarf/calls.h"
#include "native/dwarf/files.h"

/* `{0}` is a program with no rows. */
struct line_program {
    struct bytes opcodes;
    struct bytes operand_counts; /* of the standard opcodes, from 1 */
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    struct vector checkpoints;
    struct source_files files;
};

/* It has no rows if the unit has no program, or a damaged one. It borrows from the sections. */
struct line_program line_program_index(const struct debug_unit *unit);
void line_program_free(struct line_program *program);
bool line_program_find(const struct line_program *program, uint64_t address, struct source_place *place);
