/* Usage: check_line_tables FORMAT < what line_tables.py wrote. Prints how many tables agree, or the first
 * that does not. */
#include <stdlib.h>

#include "python/linetable.h"

struct header {
    int first_line;
    unsigned size;
    unsigned range_count;
};

struct range {
    unsigned start;
    unsigned end;
    int line;
};

static bool check_table(enum linetable_format format, struct header header, struct bytes table)
{
    for (unsigned i = 0; i < header.range_count; i++) {
        struct range range;
        if (fread(&range, sizeof(range), 1, stdin) != 1)
            return false;
        int first = linetable_lookup(format, table, header.first_line, range.start);
        int last = linetable_lookup(format, table, header.first_line, range.end - 1);
        if (first != range.line || last != range.line) {
            printf("bytes %u to %u are on line %d, not %d to %d\n", range.start, range.end, range.line, first,
                   last);
            return false;
        }
    }
    return true;
}

int main(int count, char **arguments)
{
    static uint8_t table[1 << 24];
    size_t checked = 0;
    for (struct header header; count == 2 && fread(&header, sizeof(header), 1, stdin) == 1; checked++)
        if (header.size > sizeof(table) || fread(table, 1, header.size, stdin) != header.size ||
            !check_table(atoi(arguments[1]), header, bytes_of(table, header.size)))
            return 1;
    printf("%zu\n", checked);
    return 0;
}
