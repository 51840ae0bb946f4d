/* Shortens a source file's path to what an import statement would show: "billing/ledger.py". */
#pragma once

#include "os/process.h"

/* A suffix of `path`: its last part and the package folders above that. Packages are recognised by their
 * `__init__.py` as `process` sees it, and by lying in a library folder, which also works once it is gone. */
const char *filename_shorten(const char *path, struct process *process);
