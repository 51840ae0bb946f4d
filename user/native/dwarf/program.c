#include "native/dwarf/program.h"

#include <dwarf.h>

/* A row that ends more than this many bytes of opcodes after the last checkpoint is the next one. */
#define STRETCH_SIZE 128

struct row {
    uint64_t address;
    struct source_place place;
    bool ends_sequence; /* the address is the first after the code */
};

struct checkpoint {
    struct address_range range; /* from its row to the end of the sequence */
    struct source_place place;
    uint32_t offset; /* of the opcode after its row */
};

static const struct row first_row = {.place = {.file = 1, .line = 1}};

static void advance(const struct line_program *program, struct row *row, uint64_t instructions)
{
    row->address += instructions * program->instruction_size;
}

/* This and the next return whether the opcode completes a row. */
static bool run_extended(struct cursor *opcodes, struct row *row)
{
    struct cursor operation = cursor_at(cursor_take(opcodes, cursor_varint(opcodes)), 0);
    uint8_t opcode = cursor_u8(&operation);
    if (opcode == DW_LNE_set_address)
        row->address = form_read_fixed(&operation, MIN(cursor_remaining(&operation), sizeof(uint64_t)));
    row->ends_sequence = opcode == DW_LNE_end_sequence;
    return row->ends_sequence;
}

static bool run_opcode(const struct line_program *program, struct cursor *opcodes, struct row *row)
{
    unsigned opcode = cursor_u8(opcodes), first_special = (unsigned)program->operand_counts.size + 1;
    if (opcode >= first_special) {
        advance(program, row, (opcode - first_special) / program->line_range);
        row->place.line += (uint32_t)program->line_base + (opcode - first_special) % program->line_range;
        return true;
    }
    switch (opcode) {
    case 0:
        return run_extended(opcodes, row);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        advance(program, row, cursor_varint(opcodes));
        break;
    case DW_LNS_const_add_pc:
        advance(program, row, (UINT8_MAX - first_special) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(opcodes);
        break;
    case DW_LNS_advance_line:
        row->place.line += (uint32_t)form_read_signed(opcodes);
        break;
    case DW_LNS_set_file:
        row->place.file = (uint32_t)cursor_varint(opcodes);
        break;
    default:
        for (int count = program->operand_counts.data[opcode - 1]; count > 0 && !opcodes->failed; count--)
            cursor_varint(opcodes);
    }
    return false;
}

static bool next_row(const struct line_program *program, struct cursor *opcodes, struct row *row)
{
    while (cursor_remaining(opcodes))
        if (run_opcode(program, opcodes, row))
            return !opcodes->failed;
    return false;
}

/* Gives the checkpoints from `first` on their end, and drops those that then cover no code. */
static void end_sequence(struct vector *checkpoints, size_t first, uint64_t end)
{
    struct checkpoint *all = checkpoints->items;
    size_t kept = first;
    for (size_t i = first; i < checkpoints->count; i++) {
        all[i].range.end = end;
        if (range_holds_code(all[i].range))
            all[kept++] = all[i];
    }
    checkpoints->count = kept;
}

static void index_sequence(struct line_program *program, struct cursor *opcodes, struct budget *budget)
{
    size_t first = program->checkpoints.count;
    struct row row = first_row;
    bool has_row = next_row(program, opcodes, &row);
    uint64_t start = row.address;
    for (size_t due = 0; has_row && !row.ends_sequence; has_row = next_row(program, opcodes, &row)) {
        if (!start || opcodes->offset <= due)
            continue;
        struct checkpoint checkpoint = {{.start = row.address}, row.place, (uint32_t)opcodes->offset};
        opcodes->failed |= !budget_push(budget, &program->checkpoints, &checkpoint);
        due = opcodes->offset + STRETCH_SIZE;
    }
    bool holds_code = has_row && range_holds_code((struct address_range){start, row.address});
    end_sequence(&program->checkpoints, first, holds_code ? row.address : 0);
}

/* Of several rows for one address, the last counts. */
static int compare_checkpoints(const void *left, const void *right)
{
    const struct checkpoint *a = left, *b = right;
    return a->range.start != b->range.start ? compare_addresses(a, b) : COMPARE(a->offset, b->offset);
}

/* Returns the rest of the header, which lists the files. */
static struct cursor read_header(struct line_program *program, struct form_context *context, uint64_t offset)
{
    struct cursor section = cursor_at(context->sections->of[DEBUG_LINE], offset);
    struct cursor record = form_open_record(context, &section);
    if (context->version >= 5)
        cursor_take(&record, 2); /* the sizes of addresses and of segments */
    struct cursor header = cursor_at(cursor_take(&record, form_read_fixed(&record, context->offset_size)), 0);
    program->opcodes = cursor_take(&record, cursor_remaining(&record));
    program->instruction_size = cursor_u8(&header);
    if (context->version >= 4)
        cursor_u8(&header); /* operations in an instruction: 1 on every CPU that pyebpf knows */
    cursor_u8(&header);     /* whether rows start as statements */
    program->line_base = (int8_t)cursor_u8(&header);
    program->line_range = cursor_u8(&header);
    program->operand_counts = cursor_take(&header, cursor_u8(&header) - UINT64_C(1));
    header.failed |= !program->line_range;
    return header;
}

struct line_program line_program_index(const struct debug_unit *unit)
{
    struct line_program program = {.checkpoints = VECTOR_OF(struct checkpoint)};
    struct form_context context = unit->context;
    struct form_value offset = unit->root.values[ATTRIBUTE_STMT_LIST];
    struct cursor header = read_header(&program, &context, offset.number);
    if (!offset.form || header.failed || !budget_take_steps(context.budget, program.opcodes.size))
        return program;
    const char *unit_folder = form_string(&unit->context, unit->root.values[ATTRIBUTE_COMP_DIR]);
    program.files = source_files_read(&context, &header, unit_folder);
    for (struct cursor opcodes = cursor_at(program.opcodes, 0); cursor_remaining(&opcodes);)
        index_sequence(&program, &opcodes, context.budget);
    vector_sort(&program.checkpoints, compare_checkpoints);
    return program;
}

void line_program_free(struct line_program *program)
{
    vector_free(&program->checkpoints);
    source_files_free(&program->files);
}

bool line_program_find(const struct line_program *program, uint64_t address, struct source_place *place)
{
    const struct checkpoint *checkpoint = range_covering(&program->checkpoints, address);
    if (!checkpoint)
        return false;
    size_t end = MIN(program->opcodes.size, checkpoint->offset + STRETCH_SIZE);
    struct cursor stretch = cursor_at(bytes_of(program->opcodes.data, end), checkpoint->offset);
    struct row row = {.address = checkpoint->range.start, .place = checkpoint->place};
    do
        *place = row.place;
    while (next_row(program, &stretch, &row) && row.address <= address);
    return true;
}
