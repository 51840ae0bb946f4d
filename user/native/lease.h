/* One library's part of the memory that all libraries share for their tables. A NULL lease has no limit. */
#pragma once

#include "base/util.h"

#define TABLES_ROOM ((size_t)1 << 30)
/* Lines are the least that is lost, so they leave this much to unwind tables and symbols. */
#define ROOM_KEPT_FROM_LINES (TABLES_ROOM / 2)

struct table_lease {
    size_t *room;
    size_t taken;
};

/* What can be taken and still leave `kept`. */
static inline size_t lease_available(const struct table_lease *lease, size_t kept)
{
    return lease ? *lease->room - MIN(*lease->room, kept) : SIZE_MAX;
}

static inline bool lease_take(struct table_lease *lease, size_t size, size_t kept)
{
    if (size > lease_available(lease, kept))
        return false;
    if (lease) {
        *lease->room -= size;
        lease->taken += size;
    }
    return true;
}
