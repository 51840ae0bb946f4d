/* The source files that the header of a line program lists. */
#pragma once

#include "native/dwarf/forms.h"

/* `{0}` is an empty list. */
struct source_files {
    struct vector items;
};

/* The cursor is at the list of folders. `unit_folder` is where the compiler ran, or NULL. */
struct source_files source_files_read(const struct form_context *context, struct cursor *header,
                                      const char *unit_folder);
void source_files_free(struct source_files *files);
/* The file's name behind its folder, which may be relative. It lives as long as the list. NULL if there is
 * no such file, or no room for its path. */
const char *source_files_path(struct source_files *files, uint32_t number, struct budget *budget);
