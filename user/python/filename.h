/* Shortens a source file's path to what an import statement would show: "billing/ledger.py". */
#pragma once

#include "os/process.h"

/* A suffix of `path`: its last part and the package folders above that. A package lies in a library folder,
 * or has an `__init__.py` as `process` sees it. With NULL for a process that is gone, pyebpf's view serves.
 */
const char *filename_shorten(const char *path, struct process *process);
