#include "os/linux/core_contents.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"

#define MAX_SEGMENTS (1 << 20)
#define MAX_NOTES_SIZE (256 << 20)

/* In struct elf_prstatus and struct elf_prpsinfo, on every 64-bit CPU. */
#define PRSTATUS_PID 32
#define PRPSINFO_PID 24
#define PRPSINFO_ARGUMENTS 56

bool core_read_at(int fd, uint64_t offset, void *data, size_t size)
{
    return offset <= INT64_MAX && pread(fd, data, size, (off_t)offset) == (ssize_t)size;
}

static int compare_regions(const void *left, const void *right)
{
    const struct process_region *a = left;
    const struct process_region *b = right;
    return COMPARE(a->start, b->start);
}

static bool fail_malformed(struct error *error, const char *what)
{
    return fail(error, ERROR_FAILED, "it is malformed: %s", what);
}

static bool fail_cut_short(struct error *error)
{
    fail(error, ERROR_FAILED, "it is cut short");
    return error_remedy(error, "Check the limit on its size (ulimit -c), and that it was copied whole.");
}

static bool read_header(int fd, Elf64_Ehdr *header, struct error *error)
{
    if (!core_read_at(fd, 0, header, SELFMAG) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) {
        fail(error, ERROR_FAILED, "it is not an ELF file");
        return error_remedy(error,
                            "A compressed core must be unpacked first, as coredumpctl dump -o FILE does.");
    }
    if (!core_read_at(fd, 0, header, sizeof(*header)))
        return fail_cut_short(error);
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return fail(error, ERROR_UNSUPPORTED, "it is not from a 64-bit little-endian process");
    if (header->e_type != ET_CORE)
        return fail(error, ERROR_FAILED, "it is an ELF file, but not a core dump");
    return header->e_phentsize == sizeof(Elf64_Phdr) || fail_malformed(error, "odd program headers");
}

static bool add_segment(struct core_contents *contents, int fd, const Elf64_Phdr *segment,
                        struct error *error)
{
    if (segment->p_type == PT_NOTE) {
        if (segment->p_filesz > MAX_NOTES_SIZE - contents->notes.size)
            return fail_malformed(error, "its notes are too long");
        uint8_t *notes = segment->p_filesz ? buffer_extend(&contents->notes, segment->p_filesz) : NULL;
        return !notes || core_read_at(fd, segment->p_offset, notes, segment->p_filesz) ||
               fail_cut_short(error);
    }
    if (segment->p_type != PT_LOAD || segment->p_memsz == 0)
        return true;
    if (segment->p_memsz > UINT64_MAX - segment->p_vaddr || segment->p_filesz > segment->p_memsz)
        return fail_malformed(error, "a segment has an impossible size");
    *(struct core_segment *)vector_push(&contents->segments) = (struct core_segment){
        .region = {.start = segment->p_vaddr,
                   .end = segment->p_vaddr + segment->p_memsz,
                   .file_offset = segment->p_offset,
                   .writable = segment->p_flags & PF_W,
                   .executable = segment->p_flags & PF_X},
        .dumped_size = segment->p_filesz,
        .readable = segment->p_flags & PF_R,
    };
    return true;
}

static bool read_segments(struct core_contents *contents, int fd, const Elf64_Ehdr *header,
                          struct error *error)
{
    uint64_t count = header->e_phnum;
    if (count == PN_XNUM) {
        Elf64_Shdr overflow;
        if (!core_read_at(fd, header->e_shoff, &overflow, sizeof(overflow)))
            return fail_cut_short(error);
        count = overflow.sh_info;
    }
    if (count > MAX_SEGMENTS)
        return fail(error, ERROR_UNSUPPORTED, "it has more than %d segments", MAX_SEGMENTS);

    struct stat status;
    uint64_t size = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    for (uint64_t i = 0; i < count; i++) {
        Elf64_Phdr segment;
        if (!core_read_at(fd, header->e_phoff + i * sizeof(segment), &segment, sizeof(segment)) ||
            (segment.p_filesz && (segment.p_offset > size || segment.p_filesz > size - segment.p_offset)))
            return fail_cut_short(error);
        if (!add_segment(contents, fd, &segment, error))
            return false;
    }
    vector_sort(&contents->segments, compare_regions);
    return true;
}

/* A count and a page size, a range and a page number for each mapping, and then the path of each. */
static bool parse_files(struct core_contents *contents, struct bytes note)
{
    struct cursor ranges = cursor_at(note, 0);
    uint64_t count = cursor_u64(&ranges);
    uint64_t page_size = cursor_u64(&ranges);
    if (count > MAX_SEGMENTS - contents->files.count)
        return false;
    struct cursor paths = cursor_at(note, ranges.offset + count * 3 * sizeof(uint64_t));
    for (uint64_t i = 0; i < count; i++) {
        struct mapping mapping = {.readable = true, .path = (const char *)cursor_string(&paths).data};
        mapping.region.start = cursor_u64(&ranges);
        mapping.region.end = cursor_u64(&ranges);
        mapping.region.file_offset = cursor_u64(&ranges) * page_size;
        if (paths.failed || mapping.region.start >= mapping.region.end)
            return false;
        /* gcore leaves out even the header of a segment that it does not dump. */
        const struct core_segment *segment = process_find_region(&contents->segments, mapping.region.start);
        if (segment) {
            mapping.readable = segment->readable;
            mapping.region.writable = segment->region.writable;
            mapping.region.executable = segment->region.executable;
        }
        *(struct mapping *)vector_push(&contents->files) = mapping;
    }
    return !ranges.failed;
}

static bool parse_note(struct core_contents *contents, uint32_t type, struct bytes note)
{
    struct cursor cursor = cursor_at(note, 0);
    if (type == NT_PRSTATUS) {
        cursor_take(&cursor, PRSTATUS_PID);
        *(uint32_t *)vector_push(&contents->tids) = cursor_u32(&cursor);
    } else if (type == NT_PRPSINFO) {
        cursor_take(&cursor, PRPSINFO_PID);
        contents->pid = cursor_u32(&cursor);
        cursor = cursor_at(note, PRPSINFO_ARGUMENTS);
        struct bytes arguments = cursor_take(&cursor, sizeof(contents->arguments) - 1);
        if (!cursor.failed)
            memcpy(contents->arguments, arguments.data, arguments.size);
    } else if (type == NT_AUXV) {
        contents->entry_address = auxv_value(note, AT_ENTRY);
    } else if (type == NT_FILE) {
        return parse_files(contents, note);
    }
    return !cursor.failed;
}

static struct bytes take_padded(struct cursor *cursor, uint32_t size)
{
    struct bytes taken = cursor_take(cursor, size);
    cursor_take(cursor, MIN(-size % 4, cursor_remaining(cursor)));
    return taken;
}

static bool parse_notes(struct core_contents *contents, struct error *error)
{
    for (struct cursor cursor = cursor_at(buffer_bytes(&contents->notes), 0);
         cursor_remaining(&cursor) > 0;) {
        uint32_t name_size = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        bool is_standard = bytes_equal(take_padded(&cursor, name_size), bytes_of("CORE", sizeof("CORE")));
        struct bytes note = take_padded(&cursor, size);
        if (cursor.failed || (is_standard && !parse_note(contents, type, note)))
            return fail_malformed(error, "one of its notes is broken");
    }
    vector_sort(&contents->files, compare_regions);
    return contents->files.count > 0 ||
           fail(error, ERROR_FAILED, "it does not list the files that were mapped");
}

bool core_contents_read(struct core_contents *contents, int fd, struct error *error)
{
    *contents = (struct core_contents){
        .segments = VECTOR_OF(struct core_segment),
        .files = VECTOR_OF(struct mapping),
        .tids = VECTOR_OF(uint32_t),
    };
    Elf64_Ehdr header;
    if (!read_header(fd, &header, error))
        return false;
    contents->cpu = header.e_machine == EM_X86_64    ? IMAGE_CPU_X86_64
                    : header.e_machine == EM_AARCH64 ? IMAGE_CPU_ARM64
                                                     : IMAGE_CPU_OTHER;
    return read_segments(contents, fd, &header, error) && parse_notes(contents, error);
}

void core_contents_free(struct core_contents *contents)
{
    vector_free(&contents->segments);
    vector_free(&contents->files);
    vector_free(&contents->tids);
    buffer_free(&contents->notes);
}
