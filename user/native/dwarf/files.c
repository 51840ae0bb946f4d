#include "native/dwarf/files.h"

#include <dwarf.h>
#include <stdlib.h>

#include "base/alloc.h"

#define MAX_NAME_SIZE 4096
#define ALLOCATION_OVERHEAD 32

/* A folder is kept the same way, with a name alone. */
struct source_file {
    const char *folder;
    const char *name;
    char *path; /* joined when it is first asked for: many files can share one long folder */
};

struct listing {
    const struct form_context *context;
    struct cursor *header;
    struct vector folders;
};

static void add_item(struct listing *listing, struct vector *items, const char *name, uint64_t folder)
{
    struct source_file item = {.name = name};
    if (folder < listing->folders.count)
        item.folder = ((const struct source_file *)vector_at(&listing->folders, folder))->name;
    if (!listing->header->failed && !budget_push(listing->context->budget, items, &item))
        listing->header->failed = true;
}

/* NULL at the empty one that ends a list. */
static const char *next_name(struct listing *listing)
{
    const char *name =
        form_string(listing->context, form_read(listing->context, listing->header, DW_FORM_string));
    return name && *name ? name : NULL;
}

/* Up to DWARF 4, folder 0 is the unit's own, and there is no file 0. */
static void read_fixed_lists(struct listing *listing, struct vector *files, const char *unit_folder)
{
    add_item(listing, &listing->folders, unit_folder, 0);
    for (const char *name; (name = next_name(listing));)
        add_item(listing, &listing->folders, name, 0);
    add_item(listing, files, NULL, 0);
    for (const char *name; (name = next_name(listing));) {
        add_item(listing, files, name, cursor_varint(listing->header));
        cursor_varint(listing->header); /* its time and size */
        cursor_varint(listing->header);
    }
}

/* DWARF 5 starts each list with the meaning and form of its columns. */
static void read_described_list(struct listing *listing, struct vector *items)
{
    struct cursor *header = listing->header;
    uint8_t column_count = cursor_u8(header);
    struct cursor first_column = *header;
    for (int i = 0; i < 2 * column_count; i++)
        cursor_varint(header);
    for (uint64_t count = cursor_varint(header); count && !header->failed; count--) {
        struct cursor columns = first_column;
        struct form_value name = {0}, folder = {0};
        for (int i = 0; i < column_count; i++) {
            uint64_t meaning = cursor_varint(&columns);
            struct form_value value = form_read(listing->context, header, cursor_varint(&columns));
            if (meaning == DW_LNCT_path)
                name = value;
            else if (meaning == DW_LNCT_directory_index)
                folder = value;
        }
        add_item(listing, items, form_string(listing->context, name), folder.number);
    }
}

struct source_files source_files_read(const struct form_context *context, struct cursor *header,
                                      const char *unit_folder)
{
    struct listing listing = {context, header, VECTOR_OF(struct source_file)};
    struct source_files files = {VECTOR_OF(struct source_file)};
    if (context->version >= 5) {
        read_described_list(&listing, &listing.folders);
        read_described_list(&listing, &files.items);
    } else {
        read_fixed_lists(&listing, &files.items, unit_folder);
    }
    vector_free(&listing.folders);
    return files;
}

void source_files_free(struct source_files *files)
{
    for (size_t i = 0; i < files->items.count; i++)
        free(((struct source_file *)vector_at(&files->items, i))->path);
    vector_free(&files->items);
}

static char *join(const struct source_file *file, struct budget *budget)
{
    bool has_folder = file->folder && file->name[0] != '/';
    const char *folder = has_folder ? file->folder : "";
    size_t folder_size = strnlen(folder, MAX_NAME_SIZE), name_size = strnlen(file->name, MAX_NAME_SIZE);
    if (!budget_take_memory(budget, folder_size + name_size + ALLOCATION_OVERHEAD))
        return NULL;
    return xasprintf("%.*s%s%.*s", (int)folder_size, folder, has_folder ? "/" : "", (int)name_size,
                     file->name);
}

const char *source_files_path(struct source_files *files, uint32_t number, struct budget *budget)
{
    if (number >= files->items.count)
        return NULL;
    struct source_file *file = vector_at(&files->items, number);
    if (!file->path && file->name)
        file->path = join(file, budget);
    return file->path;
}
