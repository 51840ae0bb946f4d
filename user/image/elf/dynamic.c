#include "image/elf/dynamic.h"

#define MAX_ENTRIES 4096
#define MAX_CHAIN 4096
#define MAX_NAME 256

/* glibc's loader rewrites these entries to run-time addresses; musl's does not. */
static uint64_t link_time_address(const struct image *image, uint64_t pointer)
{
    if (!image_is_in_memory(image))
        return pointer;
    uint64_t unslid = pointer - (image->loaded_at - image->header_address);
    return image_segment_at(image, unslid) ? unslid : pointer;
}

struct elf_dynamic elf_dynamic_read(struct image *image, struct image_range section)
{
    struct elf_dynamic dynamic = {0};
    Elf64_Dyn entries[64];
    size_t total = MIN(section.size / sizeof(Elf64_Dyn), MAX_ENTRIES);
    for (size_t i = 0; i < total; i++) {
        const Elf64_Dyn *entry = &entries[i % COUNT_OF(entries)];
        if (entry == entries && !image_read(image, section.address + i * sizeof(*entry), entries,
                                            MIN(total - i, COUNT_OF(entries)) * sizeof(*entry)))
            break;
        if (entry->d_tag == DT_NULL)
            break;
        uint64_t address = link_time_address(image, entry->d_un.d_ptr);
        if (entry->d_tag == DT_SYMTAB)
            dynamic.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            dynamic.strings = address;
        else if (entry->d_tag == DT_GNU_HASH)
            dynamic.gnu_hash = address;
        else if (entry->d_tag == DT_HASH)
            dynamic.sysv_hash = address;
        else if (entry->d_tag == DT_NEEDED && dynamic.needed_count < COUNT_OF(dynamic.needed))
            dynamic.needed[dynamic.needed_count++] = (uint32_t)entry->d_un.d_val;
    }
    return dynamic;
}

static bool string_starts_with(struct image *image, const struct elf_dynamic *dynamic, uint32_t offset,
                               struct bytes start)
{
    char text[MAX_NAME];
    return start.size <= sizeof(text) && image_read(image, dynamic->strings + offset, text, start.size) &&
           memcmp(text, start.data, start.size) == 0;
}

bool elf_dynamic_needs(struct image *image, const struct elf_dynamic *dynamic, struct bytes start)
{
    for (size_t i = 0; i < dynamic->needed_count; i++) {
        if (string_starts_with(image, dynamic, dynamic->needed[i], start))
            return true;
    }
    return false;
}

struct lookup {
    struct image *image;
    const struct elf_dynamic *dynamic;
    const char *name;
    uint64_t address;
};

static bool symbol_matches(struct lookup *lookup, uint64_t index)
{
    Elf64_Sym symbol;
    if (!image_read(lookup->image, lookup->dynamic->symbols + index * sizeof(symbol), &symbol,
                    sizeof(symbol)))
        return false;
    lookup->address = symbol.st_value;
    struct bytes name = bytes_of(lookup->name, strlen(lookup->name) + 1);
    return elf_symbol_is_defined(&symbol) &&
           string_starts_with(lookup->image, lookup->dynamic, symbol.st_name, name);
}

static bool read_entry(const struct lookup *lookup, uint64_t table, uint64_t index, uint32_t *entry)
{
    return image_read(lookup->image, table + index * sizeof(*entry), entry, sizeof(*entry));
}

static uint32_t gnu_hash(const char *name)
{
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    return hash;
}

static bool find_by_gnu_hash(struct lookup *lookup)
{
    struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
    } header;
    uint64_t table = lookup->dynamic->gnu_hash;
    if (!image_read(lookup->image, table, &header, sizeof(header)) || header.bucket_count == 0)
        return false;
    uint64_t buckets = table + sizeof(header) + header.filter_words * sizeof(uint64_t);
    uint64_t hashes = buckets + header.bucket_count * sizeof(uint32_t);

    uint32_t hash = gnu_hash(lookup->name);
    uint32_t first;
    if (!read_entry(lookup, buckets, hash % header.bucket_count, &first) || first < header.first_symbol)
        return false;
    /* The lowest bit of a stored hash marks the end of its chain. */
    uint32_t stored = 0;
    for (uint64_t index = first; !(stored & 1) && index - first < MAX_CHAIN; index++) {
        if (!read_entry(lookup, hashes, index - header.first_symbol, &stored))
            return false;
        if ((stored | 1) == (hash | 1) && symbol_matches(lookup, index))
            return true;
    }
    return false;
}

static uint32_t sysv_hash(const char *name)
{
    uint32_t hash = 0;
    for (; *name; name++) {
        hash = (hash << 4) + (uint8_t)*name;
        hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
    }
    return hash;
}

static bool find_by_sysv_hash(struct lookup *lookup)
{
    /* Two counts, then the buckets, then each symbol's successor. */
    uint64_t table = lookup->dynamic->sysv_hash;
    uint32_t bucket_count;
    uint32_t index;
    if (!read_entry(lookup, table, 0, &bucket_count) || bucket_count == 0 ||
        !read_entry(lookup, table, 2 + sysv_hash(lookup->name) % bucket_count, &index))
        return false;
    for (size_t step = 0; index != STN_UNDEF && step < MAX_CHAIN; step++) {
        if (symbol_matches(lookup, index))
            return true;
        if (!read_entry(lookup, table, UINT64_C(2) + bucket_count + index, &index))
            return false;
    }
    return false;
}

bool elf_dynamic_find(struct image *image, const struct elf_dynamic *dynamic, const char *name,
                      uint64_t *address)
{
    struct lookup lookup = {.image = image, .dynamic = dynamic, .name = name};
    if (!dynamic->symbols || !dynamic->strings)
        return false;
    if (!(dynamic->gnu_hash ? find_by_gnu_hash(&lookup) : dynamic->sysv_hash && find_by_sysv_hash(&lookup)))
        return false;
    *address = lookup.address;
    return true;
}
