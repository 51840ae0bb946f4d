#include "cli/spelling.h"

#define LONGEST_WORD 32

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t edit_distance(struct bytes a, struct bytes b)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= LONGEST_WORD; i++)
        cost[i][0] = cost[0][i] = i;
    for (size_t i = 1; i <= a.size; i++) {
        for (size_t j = 1; j <= b.size; j++) {
            size_t best = cost[i - 1][j - 1] + (a.data[i - 1] != b.data[j - 1]);
            best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a.size][b.size];
}

struct spelling spelling_of(struct bytes typed)
{
    return (struct spelling){.typed = typed, .distance = typed.size > 4 ? 3 : 2};
}

void spelling_consider(struct spelling *spelling, const char *word)
{
    struct bytes typed = spelling->typed, known = bytes_of_string(word);
    if (typed.size < 2 || typed.size > LONGEST_WORD || known.size > LONGEST_WORD)
        return;
    bool is_prefix = typed.size <= known.size && memcmp(typed.data, word, typed.size) == 0;
    size_t distance = is_prefix ? 1 : edit_distance(typed, known);
    if (distance < spelling->distance) {
        spelling->closest = word;
        spelling->distance = distance;
    }
}
