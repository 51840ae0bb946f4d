#include "native/kernel_symbols.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/text.h"
#include "native/sorted.h"

/* The list gives no sizes: a function ends where the next symbol starts, or after this many bytes. */
#define MAX_FUNCTION_SIZE (64 * 1024)
#define NO_FUNCTION UINT32_MAX

struct kernel_symbol {
    uint64_t address;
    uint32_t name;
    uint32_t module;
};

static int compare_symbols(const void *left, const void *right)
{
    const struct kernel_symbol *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return COMPARE(b->name, a->name); /* the last of equals is found */
}

/* "ffffffffc0a01000 t name\t[module]" */
static void add_line(struct kernel_symbols *table, const char *line)
{
    char *rest;
    uint64_t address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) < 4 || text_starts_with(rest + 3, "__pfx_"))
        return;
    const char *name = rest + 3, *bracket = strchr(name, '[');
    const char *module = bracket ? bracket + 1 : "";
    bool is_code = strchr("tTwW", rest[1]);
    *(struct kernel_symbol *)vector_push(&table->symbols) = (struct kernel_symbol){
        .address = address,
        .name = is_code ? intern_add(&table->names, bytes_of(name, strcspn(name, " \t\n"))) : NO_FUNCTION,
        .module = intern_add(&table->names, bytes_of(module, strcspn(module, "]\n"))),
    };
}

bool kernel_symbols_read(struct kernel_symbols *table, FILE *list)
{
    *table = (struct kernel_symbols){.symbols = VECTOR_OF(struct kernel_symbol)};
    for (char line[1024]; fgets(line, sizeof(line), list);)
        add_line(table, line);
    vector_sort(&table->symbols, compare_symbols);
    return table->symbols.count > 0;
}

void kernel_symbols_free(struct kernel_symbols *table)
{
    vector_free(&table->symbols);
    intern_free(&table->names);
}

bool kernel_symbols_find(const struct kernel_symbols *table, uint64_t address,
                         struct kernel_function *function)
{
    const struct kernel_symbol *symbol = last_at_or_below(&table->symbols, address);
    if (!symbol || symbol->name == NO_FUNCTION || address - symbol->address >= MAX_FUNCTION_SIZE)
        return false;
    function->name = intern_string(&table->names, symbol->name);
    function->module = intern_string(&table->names, symbol->module);
    return true;
}

uint64_t kernel_symbols_address_of(const struct kernel_symbols *table, uint64_t name_hash)
{
    for (size_t i = 0; i < table->symbols.count; i++) {
        const struct kernel_symbol *symbol = vector_at(&table->symbols, i);
        if (symbol->name != NO_FUNCTION && hash_bytes(intern_get(&table->names, symbol->name)) == name_hash)
            return symbol->address;
    }
    return 0;
}
