#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"

static int file = -1;

void require_utf8(const char *text)
{
    for (struct bytes rest = bytes_of_string(text); rest.size;) {
        size_t size = utf8_decode(rest, &(uint32_t){0});
        require(size > 0);
        rest = bytes_of(rest.data + size, rest.size - size);
    }
}

void fuzz_set_file(struct bytes contents)
{
    if (file < 0)
        file = memfd_create("input", 0);
    require(pwrite(file, contents.data, contents.size, 0) == (ssize_t)contents.size);
    require(ftruncate(file, (off_t)contents.size) == 0);
}

int fuzz_open_file(void)
{
    return dup(file);
}

/* The linker puts this in the place of the real one. */
typeof(file_open_regular) __wrap_file_open_regular;

int __wrap_file_open_regular(const char *path, struct error *error)
{
    (void)path;
    (void)error;
    return fuzz_open_file();
}
