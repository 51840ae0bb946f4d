#include "os/darwin/modules.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/map.h"
#include "image/macho.h"
#include "os/darwin/kernel.h"

/* Offsets in the 64-bit `struct dyld_all_image_infos` of <mach-o/dyld_images.h>. */
#define DYLD_VERSION 0
#define DYLD_IMAGE_COUNT 4 /* followed by the address of the list */
#define DYLD_UUID_COUNT 88 /* followed by the address of the array */
#define DYLD_READ_SIZE 104
#define DYLD_FIRST_VERSION_WITH_UUIDS 8

/* Both kinds of entry are a header's address and 16 more bytes: a UUID, or a path's address and a date. */
#define ENTRY_SIZE 24
#define MAX_ENTRIES 16384
#define MAX_PATH_SIZE 1024

struct finder {
    struct process *process;
    struct vector *modules;
    struct map found; /* a set of addresses */
};

struct candidate {
    uint64_t address;
    struct bytes uuid;     /* what the header must hold; or nothing */
    uint64_t path_address; /* or 0 */
};

/* dyld's name for the image, or else the kernel's for its memory. */
static char *find_path(struct process *process, const struct candidate *candidate)
{
    char path[MAX_PATH_SIZE + 1] = "";
    uint64_t at = candidate->path_address;
    size_t in_page = MIN(MAX_PATH_SIZE, PAGE_BYTES - at % PAGE_BYTES);
    if (at && process_read(process, at, path, in_page) &&
        (strlen(path) < in_page ||
         process_read(process, at + in_page, path + in_page, MAX_PATH_SIZE - in_page)))
        return xstrdup(path);

    struct kernel_region region;
    bool is_named = kernel_find_region(process_id(process), candidate->address, &region) && region.path[0];
    return xstrdup(is_named ? region.path : "[anonymous]");
}

static struct process_module describe_module(const struct image *image, uint64_t address)
{
    struct macho_summary summary = macho_summary(image);
    struct process_module module = {
        .header_address = address,
        .is_main = summary.is_program,
        .is_system = summary.is_in_shared_cache,
    };
    uint64_t slide = address - image_header_address(image);
    for (size_t i = 0; i < image_segment_count(image); i++) {
        const struct image_segment *segment = image_segment(image, i);
        uint64_t end = segment->address + segment->size + slide;
        if (segment->address + slide == address)
            module.header_end = end;
        module.end = MAX(module.end, end);
    }
    /* The cache keeps an image's other segments far away, among those of other images. */
    if (module.is_system)
        module.end = module.header_end;
    return module;
}

static bool is_expected(const struct image *image, struct bytes uuid)
{
    if (image_format(image) != IMAGE_MACHO)
        return false;
    struct macho_summary summary = macho_summary(image);
    return uuid.size == 0 || bytes_equal(uuid, bytes_of(summary.uuid, sizeof(summary.uuid)));
}

static void try_candidate(struct finder *finder, struct candidate candidate)
{
    if (map_find(&finder->found, &candidate.address))
        return;
    struct image *image =
        image_open_memory(process_memory(finder->process), candidate.address, &(struct error){0});
    if (image && is_expected(image, candidate.uuid)) {
        struct process_module module = describe_module(image, candidate.address);
        module.path = find_path(finder->process, &candidate);
        *(struct process_module *)vector_push(finder->modules) = module;
        map_insert(&finder->found, &candidate.address, NULL);
    }
    image_close(image);
}

static void read_entries(struct process *process, enum module_search search, uint64_t dyld_address,
                         struct buffer *entries)
{
    uint8_t raw[DYLD_READ_SIZE];
    if (!dyld_address || !process_read(process, dyld_address, raw, sizeof(raw)))
        return;
    struct bytes dyld = bytes_of(raw, sizeof(raw));
    struct cursor cursor = cursor_at(dyld, DYLD_VERSION);
    bool wants_uuids = search == SEARCH_UUID_ARRAY;
    if (wants_uuids && cursor_u32(&cursor) < DYLD_FIRST_VERSION_WITH_UUIDS)
        return;

    cursor = cursor_at(dyld, wants_uuids ? DYLD_UUID_COUNT : DYLD_IMAGE_COUNT);
    uint64_t count = wants_uuids ? cursor_u64(&cursor) : cursor_u32(&cursor);
    uint64_t address = cursor_u64(&cursor);
    if (address && count > 0 && count <= MAX_ENTRIES &&
        !process_read(process, address, buffer_extend(entries, count * ENTRY_SIZE), count * ENTRY_SIZE))
        buffer_clear(entries);
}

static void search_dyld(struct finder *finder, enum module_search search, uint64_t dyld_address)
{
    struct buffer entries = {0};
    read_entries(finder->process, search, dyld_address, &entries);
    for (size_t offset = 0; offset < entries.size; offset += ENTRY_SIZE) {
        struct cursor entry = cursor_at(buffer_bytes(&entries), offset);
        struct candidate candidate = {.address = cursor_u64(&entry)};
        if (search == SEARCH_UUID_ARRAY)
            candidate.uuid = cursor_take(&entry, MACHO_UUID_SIZE);
        else
            candidate.path_address = cursor_u64(&entry);
        try_candidate(finder, candidate);
    }
    buffer_free(&entries);
}

static void search_regions(struct finder *finder)
{
    struct vector regions = VECTOR_OF(struct process_region);
    process_list_regions(finder->process, &regions, &(struct error){0});
    for (size_t i = 0; i < regions.count; i++) {
        const struct process_region *region = vector_at(&regions, i);
        if (region->executable)
            try_candidate(finder, (struct candidate){.address = region->start});
    }
    vector_free(&regions);
}

void darwin_find_modules(struct process *process, enum module_search search, uint64_t dyld_address,
                         struct vector *modules)
{
    struct finder finder = {.process = process, .modules = modules, .found = MAP_OF(uint64_t, bool)};
    if (search == SEARCH_REGIONS)
        search_regions(&finder);
    else
        search_dyld(&finder, search, dyld_address);
    map_free(&finder.found);
}
