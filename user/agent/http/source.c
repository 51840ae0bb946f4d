#include "agent/http/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/process.h"

#define LARGEST_FILE (4 << 20)

struct source {
    const struct profile *profile;
    uint32_t *pids; /* for each string that names a file, the newest process that ran it */
};

struct source *source_open(const struct profile *profile)
{
    struct source *source = xcalloc(1, sizeof(*source));
    *source = (struct source){profile, xcalloc(profile->strings.count, sizeof(*source->pids))};
    for (struct map_entry at = {0}; map_next(&profile->counts, &at);) {
        const struct profile_key *key = at.key;
        uint32_t pid = profile_labels(profile, key->labels)->pid;
        for (uint32_t id = key->stack; id != EMPTY_STACK; id = profile_stack(profile, id)->caller) {
            uint32_t file = profile_frame(profile, profile_stack(profile, id)->frame)->file;
            source->pids[file] = MAX(source->pids[file], pid);
        }
    }
    return source;
}

void source_close(struct source *source)
{
    if (source)
        free(source->pids);
    free(source);
}

/* The file system's ids belong to this thread alone. Without the right to change them they stay as they are,
 * which is why the file's own mode is checked as well. */
static int open_as(const struct stat *user, uint32_t pid, const char *path)
{
    struct process *process = process_open(pid, &(struct error){0});
    if (!process)
        return -1;
    gid_t own_group = (gid_t)setfsgid(user->st_gid);
    uid_t own_user = (uid_t)setfsuid(user->st_uid);
    int file = process_open_file(process, path);
    setfsuid(own_user);
    setfsgid(own_group);
    process_close(process);
    return file;
}

static bool read_if_allowed(int file, const struct stat *user, struct buffer *text)
{
    struct stat status;
    if (fstat(file, &status) != 0 || status.st_size > LARGEST_FILE ||
        !(status.st_mode & S_IROTH || status.st_uid == user->st_uid))
        return false;
    size_t size = (size_t)status.st_size;
    ssize_t got = read(file, buffer_extend(text, size), size);
    text->size -= size - (size_t)MAX(got, 0);
    return got >= 0;
}

bool source_read(void *context, const char *path, struct buffer *text)
{
    const struct source *source = context;
    uint32_t id;
    if (!text_ends_with(path, ".py") || !intern_find(&source->profile->strings, bytes_of_string(path), &id))
        return false;
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%" PRIu32, source->pids[id]);
    struct stat user;
    int file = stat(folder, &user) == 0 ? open_as(&user, source->pids[id], path) : -1;
    if (file < 0)
        return false;
    bool is_read = read_if_allowed(file, &user, text);
    close(file);
    return is_read;
}
