#include "sample_elf.h"

#include <libelf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "unit.h"

#define OFFSET(member) offsetof(struct sample_elf, member)
#define FIRST_EXPORT 2
#define DYNAMIC_SYMBOLS 4
#define BUCKETS 7

static uint32_t add_name(struct sample_elf *elf, const char *name)
{
    uint32_t at = 1;
    while (elf->names[at])
        at += (uint32_t)strlen(&elf->names[at]) + 1;
    memcpy(&elf->names[at], name, strlen(name) + 1);
    return at;
}

static void add_symbols(struct sample_elf *elf)
{
    static const struct {
        const char *name;
        uint16_t section;
        uint64_t address;
    } symbols[] = {
        {"imported", SHN_UNDEF, SAMPLE_ADDRESS(text)},
        {"PyInterpreterState_Head", 1, SAMPLE_ADDRESS(text)},
        {"_PyRuntime", 1, SAMPLE_ADDRESS(runtime)},
        {"local", 1, SAMPLE_ADDRESS(data)},
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        elf->symbols[i + 1] = (Elf64_Sym){.st_name = add_name(elf, symbols[i].name),
                                          .st_shndx = symbols[i].section,
                                          .st_value = symbols[i].address};
}

static void add_gnu_hash(struct sample_elf *elf)
{
    const uint32_t start[] = {1, FIRST_EXPORT, 1, 0, UINT32_MAX, UINT32_MAX, FIRST_EXPORT};
    memcpy(elf->hash, start, sizeof(start));
    for (size_t i = FIRST_EXPORT; i < DYNAMIC_SYMBOLS; i++) {
        uint32_t hash = (uint32_t)elf_gnu_hash(&elf->names[elf->symbols[i].st_name]);
        elf->hash[COUNT_OF(start) + i - FIRST_EXPORT] = (hash & ~1U) | (i == DYNAMIC_SYMBOLS - 1);
    }
}

static void add_sysv_hash(struct sample_elf *elf)
{
    elf->hash[0] = BUCKETS;
    elf->hash[1] = DYNAMIC_SYMBOLS;
    for (uint32_t i = 1; i < DYNAMIC_SYMBOLS; i++) {
        uint32_t *bucket = &elf->hash[2 + elf_hash(&elf->names[elf->symbols[i].st_name]) % BUCKETS];
        elf->hash[2 + BUCKETS + i] = *bucket;
        *bucket = i;
    }
}

static Elf64_Phdr segment(uint32_t type, uint32_t flags, uint64_t offset, uint64_t size, uint64_t zeros)
{
    return (Elf64_Phdr){type, flags, offset, SAMPLE_BASE + offset, 0, size, size + zeros, 8};
}

static void add_tables(struct sample_elf *elf)
{
    elf->segments[0] = segment(PT_LOAD, PF_R | PF_X, 0, OFFSET(runtime), 0);
    elf->segments[1] =
        segment(PT_LOAD, PF_R | PF_W, OFFSET(runtime), sizeof(*elf) - OFFSET(runtime), SAMPLE_BSS_SIZE);
    elf->segments[2] = segment(PT_DYNAMIC, PF_R, OFFSET(dynamic), sizeof(elf->dynamic), 0);
    elf->sections[1] = (Elf64_Shdr){.sh_name = add_name(elf, ".data"),
                                    .sh_type = SHT_PROGBITS,
                                    .sh_flags = SHF_ALLOC | SHF_WRITE,
                                    .sh_addr = SAMPLE_ADDRESS(data),
                                    .sh_offset = OFFSET(data),
                                    .sh_size = sizeof(elf->data)};
    elf->sections[2] =
        (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = OFFSET(names), .sh_size = sizeof(elf->names)};
    elf->sections[3] = (Elf64_Shdr){
        .sh_type = SHT_SYMTAB, .sh_offset = OFFSET(symbols), .sh_size = sizeof(elf->symbols), .sh_link = 2};
}

struct sample_elf *sample_elf_create(bool gnu_hash)
{
    static const char text[] = "Fatal Python error: \0hexversion\0cpython-38\0/opt/3.8.18";
    struct sample_elf *elf = xcalloc(1, sizeof(*elf));
    elf->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = OFFSET(segments),
        .e_shoff = OFFSET(sections),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = COUNT_OF(elf->segments),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = COUNT_OF(elf->sections),
        .e_shstrndx = 2,
    };
    memcpy(elf->text, text, sizeof(text));
    add_symbols(elf);
    add_tables(elf);
    (gnu_hash ? add_gnu_hash : add_sysv_hash)(elf);
    elf->dynamic[0] = (Elf64_Dyn){DT_SYMTAB, {SAMPLE_ADDRESS(symbols)}};
    elf->dynamic[1] = (Elf64_Dyn){DT_STRTAB, {SAMPLE_ADDRESS(names)}};
    elf->dynamic[2] = (Elf64_Dyn){gnu_hash ? DT_GNU_HASH : DT_HASH, {SAMPLE_ADDRESS(hash)}};
    return elf;
}

int sample_file(const void *data, size_t size)
{
    int fd = memfd_create("sample", MFD_CLOEXEC);
    assert_int_equal(write(fd, data, size), size);
    return fd;
}
