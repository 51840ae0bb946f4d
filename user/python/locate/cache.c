#include "python/locate/cache.h"

#define MAX_FILES 8192
#define MAX_PYTHONS 512

struct file_cache file_cache_make(void)
{
    return (struct file_cache){
        .facts = MAP_OF(struct file_identity, struct file_facts),
        .pythons = MAP_OF(struct file_identity, struct python_image),
    };
}

void file_cache_free(struct file_cache *cache)
{
    map_free(&cache->facts);
    map_free(&cache->pythons);
}

struct file_facts file_cache_get(const struct file_cache *cache, const struct file_identity *identity,
                                 struct python_image *python)
{
    const struct python_image *known = map_find(&cache->pythons, identity);
    if (known) {
        *python = *known;
        return (struct file_facts){.verdict = FILE_PYTHON};
    }
    const struct file_facts *facts = map_find(&cache->facts, identity);
    return facts ? *facts : (struct file_facts){.verdict = FILE_UNSEEN};
}

static void *insert_bounded(struct map *map, const struct file_identity *identity, size_t limit)
{
    if (map->count >= limit)
        map_free(map);
    return map_insert(map, identity, NULL);
}

void file_cache_put(struct file_cache *cache, const struct file_identity *identity,
                    const struct file_facts *facts, const struct python_image *python)
{
    if (memcmp(identity, &(struct file_identity){0}, sizeof(*identity)) == 0)
        return;
    if (facts->verdict == FILE_PYTHON)
        *(struct python_image *)insert_bounded(&cache->pythons, identity, MAX_PYTHONS) = *python;
    else
        *(struct file_facts *)insert_bounded(&cache->facts, identity, MAX_FILES) = *facts;
}
