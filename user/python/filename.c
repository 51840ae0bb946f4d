#include "python/filename.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/file.h"

#define DEEPEST_PACKAGE 16

/* Outside a Windows path, a backslash is part of a name, or begins the escape of an unprintable character. */
static bool is_separator(const char *path, char character)
{
    if (character != '\\')
        return character == '/';
    return path[1] == ':' || text_starts_with(path, "\\\\") || text_starts_with(path, ".\\") ||
           text_starts_with(path, "..\\");
}

/* The start of the part that ends at `end`. */
static const char *part_before(const char *path, const char *end)
{
    while (end > path && !is_separator(path, end[-1]))
        end--;
    return end;
}

static bool is_library_folder(const char *path, const char *part)
{
    if (text_starts_with(part, "site-packages") || text_starts_with(part, "dist-packages"))
        return is_separator(path, part[strlen("site-packages")]);
    if (part == path || !(text_starts_with(part, "python2.") || text_starts_with(part, "python3.")))
        return false;
    return text_starts_with(part_before(path, part - 1), "lib");
}

static bool is_package(const char *path, const char *folder_end, struct process *process)
{
    char *marker = xasprintf("%.*s__init__.py", (int)(folder_end - path), path);
    struct error ignored;
    int fd = process ? process_open_file(process, marker) : file_open_regular(marker, &ignored);
    free(marker);
    return fd >= 0 && close(fd) == 0;
}

const char *filename_shorten(const char *path, struct process *process)
{
    if (path[0] == '<')
        return path;
    const char *name = part_before(path, path + strlen(path));
    for (const char *inside = name; inside > path; inside = part_before(path, inside - 1))
        if (is_library_folder(path, part_before(path, inside - 1)))
            return inside;
    for (int depth = 0; depth < DEEPEST_PACKAGE && name > path && is_package(path, name, process); depth++)
        name = part_before(path, name - 1);
    return name;
}
