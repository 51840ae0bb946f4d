/* Look-ups in the two tables that name things in a Mach-O image. Private to image/.
 *
 * The tables may hold anything. `name` is spelled as in the file, with its underscore. */
#pragma once

#include "base/bytes.h"

#define MACHO_SYMBOL_SIZE 16

/* In dyld's trie of exports, which survives `strip`. Gives the distance from the image's header. */
bool macho_find_export(struct bytes trie, const char *name, uint64_t *offset);
/* In the symbol table, which also has local symbols. Gives the link-time address. */
bool macho_find_in_symbols(struct bytes symbols, struct bytes strings, const char *name, uint64_t *address);
