/* A first line, an instruction's offset, and then a line table, which is read in each format. */
#include "base/cursor.h"
#include "fuzz.h"
#include "python/linetable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_at(bytes_of(data, size), 0);
    int first_line = (int)cursor_u32(&input);
    uint32_t offset = cursor_u32(&input);
    struct bytes table = cursor_take(&input, cursor_remaining(&input));
    for (enum linetable_format format = 0; format <= LINETABLE_LOCATIONS; format++)
        require(linetable_lookup(format, table, first_line, offset) >= 0);
    return 0;
}
