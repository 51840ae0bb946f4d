#include "native/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/text.h"
#include "native/sorted.h"

#define MAX_DWARF_SIZE (256U << 20)
/* libdw expands a line program as a whole, to as much as 80 bytes for each of its own. */
#define MAX_PROGRAM_BYTES (4U << 20)
#define MAX_RANGES (1U << 20)
#define MAX_NESTING 32

struct die_range {
    uint64_t start;
    uint64_t end;
    Dwarf_Die die;
};

struct line_table {
    Dwarf *dwarf;
    Dwarf *supplement;
    struct vector units;  /* struct die_range, sorted */
    struct map functions; /* a unit's offset to a sorted vector of struct die_range */
    size_t range_count;
    struct bytes programs; /* .debug_line */
    size_t program_bytes;  /* of the units in `functions` */
};

static const char *section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    const char *name = NULL;
    if (elf_getshdrstrndx(file->elf, &names) == 0 && gelf_getshdr(section, header) &&
        header->sh_type != SHT_NOBITS)
        name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

/* libdw reads and inflates all of it at once. */
static bool is_small_enough(const struct elf_file *file)
{
    uint64_t total = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header = {0};
        GElf_Chdr compressed;
        const char *name = section_name(file, section, &header);
        if (!strstr(name, "debug") && strcmp(name, ".gdb_index") != 0)
            continue;
        uint64_t size = header.sh_size;
        if (size <= MAX_DWARF_SIZE && header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compressed))
            size = compressed.ch_size;
        if (size > MAX_DWARF_SIZE - total || text_starts_with(name, ".zdebug"))
            return false;
        total += size;
    }
    return true;
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(file->elf, section)) &&
           strcmp(section_name(file, section, &header), name) != 0)
        continue;
    return section;
}

bool line_table_is_in(const struct elf_file *file)
{
    return file && find_section(file, ".debug_line") && is_small_enough(file);
}

bool line_table_supplement(const struct elf_file *file, const char **path, struct bytes *build_id)
{
    Elf_Data *data = elf_getdata(find_section(file, ".gnu_debugaltlink"), NULL);
    if (!data || !data->d_buf)
        return false;
    struct cursor link = cursor_at(bytes_of(data->d_buf, data->d_size), 0);
    *path = (const char *)cursor_string(&link).data;
    *build_id = cursor_take(&link, cursor_remaining(&link));
    return !link.failed;
}

static void add_ranges(struct line_table *table, struct vector *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0;
         table->range_count < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        table->range_count++;
        if (start && start < end) /* what the linker dropped is left at 0 */
            *(struct die_range *)vector_push(ranges) = (struct die_range){start, end, *die};
    }
}

static Dwarf_Die *find_die(const struct vector *ranges, uint64_t address)
{
    struct die_range *range = last_at_or_below(ranges, address);
    return range && address < range->end ? &range->die : NULL;
}

/* libdw before 0.189 reads on past a table of strings whose last one has no end. */
static bool strings_end(const struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const char *name = section_name(file, section, &(GElf_Shdr){0});
        bool has_strings = strstr(name, "debug") && (text_ends_with(name, "_str") || strstr(name, "_str."));
        const Elf_Data *data = has_strings ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

static Dwarf *open_dwarf(const struct elf_file *file)
{
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL); /* which inflates the sections */
    if (strings_end(file))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

static int pass_attribute(Dwarf_Attribute *attribute, void *context)
{
    (void)attribute;
    (void)context;
    return DWARF_CB_OK;
}

/* A unit can hold its folder's name in place, and libdw looks for the end of that only in passing it. */
static bool attributes_end(Dwarf_Die *unit)
{
    return dwarf_getattrs(unit, pass_attribute, NULL, 0) == 1;
}

struct line_table *line_table_create(const struct elf_file *file, const struct elf_file *supplement)
{
    struct line_table *table = xcalloc(1, sizeof(*table));
    table->units = VECTOR_OF(struct die_range);
    table->functions = MAP_OF(Dwarf_Off, struct vector);
    if (supplement && is_small_enough(supplement) && !find_section(supplement, ".gnu_debugaltlink"))
        table->supplement = open_dwarf(supplement);
    /* Left without its supplement, libdw would open whatever path the file names. */
    if (table->supplement || !find_section(file, ".gnu_debugaltlink"))
        table->dwarf = open_dwarf(file);
    if (!table->dwarf) {
        line_table_destroy(table);
        return NULL;
    }
    if (table->supplement)
        dwarf_setalt(table->dwarf, table->supplement);
    const Elf_Data *programs = elf_getdata(find_section(file, ".debug_line"), NULL);
    if (programs && programs->d_buf)
        table->programs = bytes_of(programs->d_buf, programs->d_size);
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         dwarf_nextcu(table->dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0 && next > at; at = next) {
        Dwarf_Die unit;
        if (dwarf_offdie(table->dwarf, at + header_size, &unit) && attributes_end(&unit))
            add_ranges(table, &table->units, &unit);
    }
    vector_sort(&table->units, compare_addresses);
    return table;
}

void line_table_destroy(struct line_table *table)
{
    if (!table)
        return;
    for (struct map_entry at = {0}; map_next(&table->functions, &at);)
        vector_free(at.value);
    map_free(&table->functions);
    vector_free(&table->units);
    dwarf_end(table->dwarf);
    dwarf_end(table->supplement);
    free(table);
}

/* Only ever moves forward, whatever DW_AT_sibling says. */
static bool next_sibling(Dwarf_Die *die)
{
    const char *before = die->addr;
    return dwarf_siblingof(die, die) == 0 && (const char *)die->addr > before;
}

static void add_functions(struct line_table *table, struct vector *functions, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    for (bool has_more = depth < MAX_NESTING && dwarf_child(scope, &child) == 0; has_more;
         has_more = next_sibling(&child)) {
        if (dwarf_tag(&child) == DW_TAG_subprogram)
            add_ranges(table, functions, &child);
        else if (dwarf_tag(&child) == DW_TAG_namespace && table->range_count++ < MAX_RANGES)
            add_functions(table, functions, &child, depth + 1);
    }
}

static Dwarf_Die *find_function(struct line_table *table, Dwarf_Die *unit, uint64_t address)
{
    bool is_new;
    struct vector *functions = map_insert(&table->functions, &(Dwarf_Off){dwarf_dieoffset(unit)}, &is_new);
    if (is_new) {
        *functions = VECTOR_OF(struct die_range);
        add_functions(table, functions, unit, 0);
        vector_sort(functions, compare_addresses);
    }
    return find_die(functions, address);
}

static bool find_inlined_call(Dwarf_Die scope, uint64_t address, Dwarf_Die *call)
{
    for (int depth = 0; depth < MAX_NESTING && dwarf_child(&scope, call) == 0; depth++) {
        while (dwarf_haspc(call, address) != 1)
            if (!next_sibling(call))
                return false;
        if (dwarf_tag(call) == DW_TAG_inlined_subroutine)
            return true;
        scope = *call;
    }
    return false;
}

static bool line_of_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_line *found)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return false;
    *found = (struct source_line){dwarf_filesrc(files, file, NULL, NULL), (int)MIN(line, INT32_MAX)};
    return found->file != NULL;
}

static bool can_afford(struct line_table *table, Dwarf_Die *unit)
{
    if (map_find(&table->functions, &(Dwarf_Off){dwarf_dieoffset(unit)}))
        return true;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return false;
    struct cursor program = cursor_at(table->programs, offset);
    uint64_t size = cursor_u32(&program);
    if (size == UINT32_MAX)
        size = cursor_u64(&program);
    if (program.failed || size > MAX_PROGRAM_BYTES - table->program_bytes)
        return false;
    table->program_bytes += size;
    return true;
}

bool line_table_find(struct line_table *table, uint64_t address, struct source_line *found)
{
    Dwarf_Die call, *unit = table ? find_die(&table->units, address) : NULL;
    if (!unit || !can_afford(table, unit))
        return false;
    Dwarf_Die *function = find_function(table, unit, address);
    if (function && find_inlined_call(*function, address, &call))
        return line_of_call(unit, &call, found);
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    found->file = line ? dwarf_linesrc(line, NULL, NULL) : NULL;
    return found->file && dwarf_lineno(line, &found->line) == 0 && found->line >= 0;
}
