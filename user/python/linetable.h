/* Maps an instruction offset to a source line, for every table format since 2.7. */
#pragma once

#include "base/bytes.h"
#include "bpf/layout.h"

/* `offset` is in bytes. Gives 0 if the instruction has no line or lies past the end of the table; up to 3.9
 * the last line has no end. The table is the target's, and can be any bytes at all. */
int linetable_lookup(enum linetable_format format, struct bytes table, int first_line, uint32_t offset);
