/* A program that loads CPython as a plug-in, and needs none of its names. Each argument is a step:
 *
 *     load=PATH     open a library          start=OFFSET   call Py_Initialize, that far into the last library
 *     say=WORD      print a line            run=OFFSET     pass $CODE to PyRun_SimpleString
 *     wait          read a line             heap=GIB       reserve memory; `fill` also writes all of it
 *     mappings=N    add separate mappings
 */
#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static char *load(const char *path)
{
    struct link_map *map;
    void *library = dlopen(path, RTLD_NOW);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        errx(1, "%s", dlerror());
    return (char *)map->l_addr;
}

static void *reserve(size_t size, int protection)
{
    void *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        err(1, "mmap");
    return memory;
}

static void add_mappings(size_t count)
{
    /* Neighbours with equal rights would be merged. */
    for (size_t i = 0; i < count; i++)
        reserve(1 << 16, i % 2 ? PROT_READ : PROT_READ | PROT_WRITE);
}

/* With pointers, as a real heap is. */
static void fill(void **words, size_t size)
{
    for (size_t i = 0; i < size / sizeof(*words); i++)
        words[i] = &words[i / 2];
}

int main(int argc, char **argv)
{
    char *base = NULL;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i];
        const char *step = strsep(&value, "=");
        size_t number = value ? strtoull(value, NULL, 0) : 0;
        if (strcmp(step, "load") == 0)
            base = load(value);
        else if (strcmp(step, "start") == 0 && base)
            ((void (*)(void))(base + number))();
        else if (strcmp(step, "run") == 0 && base)
            ((int (*)(const char *))(base + number))(getenv("CODE"));
        else if (strcmp(step, "say") == 0 && value)
            puts(value);
        else if (strcmp(step, "wait") == 0)
            getchar();
        else if (strcmp(step, "heap") == 0)
            reserve(number << 30, PROT_READ | PROT_WRITE);
        else if (strcmp(step, "fill") == 0)
            fill(reserve(number << 30, PROT_READ | PROT_WRITE), number << 30);
        else if (strcmp(step, "mappings") == 0)
            add_mappings(number);
        else
            errx(2, "bad step: %s", step);
    }
    return 0;
}
