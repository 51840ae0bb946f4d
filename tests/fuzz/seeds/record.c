/* Usage: record walk|objects COMMAND...
 * Runs a Python program until it stops itself, reads it as that fuzzer will, and prints what was read. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/map.h"
#include "native/sorted.h"
#include "python/tasks.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/recording.h"

/* The zeros of a longer read are most likely not used, so few of them are kept. */
#define LONGEST_STRUCTURE 128
/* Cuts short the search for greenlets, which goes through every object. */
#define MOST_WORDS 4000

struct recorder {
    struct process process;
    struct process *live;
    struct map words; /* by address */
};

static bool read_and_keep(struct process *process, uint64_t address, void *data, size_t size)
{
    struct recorder *recorder = (struct recorder *)process;
    uint64_t word;
    for (uint64_t at = address / WORD_SIZE * WORD_SIZE;
         at < address + size && process_read(recorder->live, at, &word, WORD_SIZE); at += WORD_SIZE) {
        bool is_wanted = word || size <= LONGEST_STRUCTURE || at <= address || at % PAGE_BYTES == 0;
        if (is_wanted && recorder->words.count < MOST_WORDS)
            *(uint64_t *)map_insert(&recorder->words, &at, NULL) = word;
    }
    return process_read(recorder->live, address, data, size);
}

static bool list_modules(struct process *process, struct vector *modules, struct error *error)
{
    (void)process;
    (void)modules;
    return fail(error, ERROR_FAILED, "a recording has no files");
}

static bool list_threads(struct process *process, struct vector *threads, struct error *error)
{
    return process_list_threads(((struct recorder *)process)->live, threads, error);
}

/* It ends when the recorder does. */
static struct process *run_until_stopped(char **command)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(command[0], command);
        _exit(127);
    }
    int status;
    require(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status));
    return process_open((uint32_t)pid, &(struct error){0});
}

static struct python_runtime find_runtime(struct process *live)
{
    struct log log = {0};
    struct locator *locator = locator_create(&log);
    struct python_runtime runtime;
    require(live && locator_find(locator, live, &runtime, &(struct error){0}));
    locator_destroy(locator);
    return runtime;
}

static void print_cells(const struct map *words)
{
    struct vector cells = VECTOR_OF(struct cell);
    for (struct map_entry at = {0}; map_next(words, &at);)
        *(struct cell *)vector_push(&cells) = (struct cell){*(const uint64_t *)at.key, *(uint64_t *)at.value};
    vector_sort(&cells, compare_addresses);
    fwrite(cells.items, cells.item_size, cells.count, stdout);
    vector_free(&cells);
}

int main(int argc, char **argv)
{
    static const struct process_operations operations = {
        .read = read_and_keep, .list_modules = list_modules, .list_threads = list_threads};
    require(argc > 2);
    struct recorder recorder = {
        {.operations = &operations}, run_until_stopped(argv + 2), MAP_OF(uint64_t, uint64_t)};
    struct python_runtime runtime = find_runtime(recorder.live);
    struct asyncio asyncio = {0};
    python_find_asyncio(recorder.live, &runtime, &asyncio);
    runtime.anchors.tasks = asyncio.anchors;
    const struct python_build *build = &runtime.build;
    struct recording recording = {
        build->version, build->free_threaded, build->trace_refs,          build->format,
        build->cpu,     runtime.address,      .anchors = runtime.anchors, .asyncio = asyncio};
    memcpy(recording.debug_offsets, runtime.debug_offsets, sizeof(recording.debug_offsets));

    bool is_walk = strcmp(argv[1], "walk") == 0;
    struct vector frames = VECTOR_OF(uint64_t);
    read_stacks(is_walk ? &recorder.process : recorder.live, &runtime, &frames);
    require(frames.count > 0);
    if (!is_walk) {
        memcpy(recording.frames, frames.items, MIN(frames.count * WORD_SIZE, sizeof(recording.frames)));
        read_objects(&recorder.process, &runtime, &recording);
    }
    fwrite(&recording, sizeof(recording), 1, stdout);
    print_cells(&recorder.words);
    vector_free(&frames);
    map_free(&recorder.words);
    process_close(recorder.live);
    return fflush(stdout) != 0;
}
