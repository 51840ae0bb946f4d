#include "image/reader.h"
#include "os/process.h"
#include "unavailable/unavailable.h"

static const char remedy[] = "Copy the file to a Linux machine, and run pyebpf there.";

static bool elf_open(struct image *image, enum image_cpu wanted, struct error *error)
{
    (void)image;
    (void)wanted;
    refuse(error, "ELF files can be read", remedy);
    return false;
}

static void elf_close(struct image *image)
{
    (void)image;
}

const struct image_reader elf_reader = {.open = elf_open, .close = elf_close};

struct process *process_open_core(const char *path, struct error *error)
{
    (void)path;
    refuse(error, "core files can be read", remedy);
    return NULL;
}
