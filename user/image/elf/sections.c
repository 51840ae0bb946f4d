#include "image/elf/sections.h"

#include "image/elf/dynamic.h"

/* libelf allocates for every section at once, and loads a table whole. */
#define MAX_SECTIONS 8192
#define MAX_TABLE_SIZE (32U << 20)

Elf *elf_sections_open(int fd, const Elf64_Ehdr *header)
{
    /* With a count of 0, libelf would take a count of any size from the first section header. */
    if (header->e_shoff == 0 || header->e_shnum == 0 || header->e_shnum > MAX_SECTIONS)
        return NULL;
    elf_version(EV_CURRENT);
    /* Not ELF_C_READ_MMAP: a mapped file that shrinks raises SIGBUS. */
    return elf_begin(fd, ELF_C_READ, NULL);
}

static struct bytes load_table(Elf *elf, size_t index, uint32_t type)
{
    Elf_Scn *section = elf_getscn(elf, index);
    const Elf64_Shdr *header = section ? elf64_getshdr(section) : NULL;
    if (!header || header->sh_type != type || header->sh_size > MAX_TABLE_SIZE)
        return (struct bytes){0};
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? bytes_of(data->d_buf, data->d_size) : (struct bytes){0};
}

static bool string_equals(struct bytes strings, size_t offset, struct bytes name)
{
    return offset < strings.size && name.size < strings.size - offset &&
           memcmp(strings.data + offset, name.data, name.size + 1) == 0;
}

bool elf_sections_find(Elf *elf, const char *name, struct image_range *range)
{
    size_t names_index;
    if (!elf || elf_getshdrstrndx(elf, &names_index) != 0)
        return false;
    struct bytes names = load_table(elf, names_index, SHT_STRTAB);
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (header && (header->sh_flags & SHF_ALLOC) &&
            string_equals(names, (size_t)header->sh_name + 1, bytes_of_string(name)) &&
            names.data[header->sh_name] == '.') {
            *range = (struct image_range){header->sh_addr, header->sh_size};
            return true;
        }
    }
    return false;
}

static bool find_in_table(struct bytes symbols, struct bytes strings, struct bytes name, uint64_t *address)
{
    for (size_t offset = 0; offset + sizeof(Elf64_Sym) <= symbols.size; offset += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, symbols.data + offset, sizeof(symbol));
        if (elf_symbol_is_defined(&symbol) && string_equals(strings, symbol.st_name, name)) {
            *address = symbol.st_value;
            return true;
        }
    }
    return false;
}

bool elf_sections_find_symbol(Elf *elf, const char *name, uint64_t *address)
{
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || header->sh_type != SHT_SYMTAB)
            continue;
        struct bytes strings = load_table(elf, header->sh_link, SHT_STRTAB);
        return strings.size && find_in_table(load_table(elf, elf_ndxscn(section), SHT_SYMTAB), strings,
                                             bytes_of_string(name), address);
    }
    return false;
}
