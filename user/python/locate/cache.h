/* What is known of each file, by its identity. */
#pragma once

#include "base/map.h"
#include "python/locate/examine.h"

enum file_verdict {
    FILE_UNSEEN,
    FILE_SMALL,   /* it has too little data to be CPython */
    FILE_UNNAMED, /* nothing in it is named as in CPython; its contents have not been searched */
    FILE_OTHER,
    FILE_PYTHON,
};

struct file_facts {
    enum file_verdict verdict;
    uint64_t header_address;
    struct python_variables copies; /* unless it is FILE_PYTHON */
};

struct file_cache {
    struct map facts;
    struct map pythons;
};

struct file_cache file_cache_make(void);
void file_cache_free(struct file_cache *cache);

/* Fills in `python` for FILE_PYTHON. */
struct file_facts file_cache_get(const struct file_cache *cache, const struct file_identity *identity,
                                 struct python_image *python);
/* Ignores an unknown identity. A full cache starts afresh. */
void file_cache_put(struct file_cache *cache, const struct file_identity *identity,
                    const struct file_facts *facts, const struct python_image *python);
