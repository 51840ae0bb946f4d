/* The locator on a simulated process, which can be held at any moment of its start. */
#include <stdlib.h>

#include "base/alloc.h"
#include "os/process_operations.h"
#include "python/locate.h"
#include "python/locate/getter.h"
#include "python/locate/sweep.h"
#include "sample_elf.h"

#include "unit.h"

#define LOADED_AT UINT64_C(0x7f0000000000)
#define IN_PROCESS(member) (LOADED_AT + offsetof(struct simulation_memory, member))

struct simulation_memory {
    struct sample_elf elf;
    uint8_t bss[SAMPLE_BSS_SIZE];
    uint8_t interpreter[512];
    uint8_t thread[512];
};

struct simulation {
    struct process process;
    struct simulation_memory memory;
    struct sample_elf *file;
    bool is_loaded;
    bool can_open;
    size_t opens;
    struct log log;
    struct locator *locator;
    struct python_runtime runtime;
};

static bool read_memory(struct process *process, uint64_t address, void *data, size_t size)
{
    const struct simulation_memory *memory = &((struct simulation *)process)->memory;
    uint64_t offset = address - LOADED_AT;
    if (offset > sizeof(*memory) || size > sizeof(*memory) - offset)
        return false;
    memcpy(data, (const char *)memory + offset, size);
    return true;
}

static bool list_modules(struct process *process __attribute__((unused)), struct vector *modules,
                         struct error *error __attribute__((unused)))
{
    *(struct process_module *)vector_push(modules) =
        (struct process_module){.path = xstrdup("/lib/a"), .header_address = LOADED_AT, .is_main = true};
    return true;
}

static bool list_regions(struct process *process, struct vector *regions,
                         struct error *error __attribute__((unused)))
{
    *(struct process_region *)vector_push(regions) = (struct process_region){
        .start = LOADED_AT,
        .end = LOADED_AT + sizeof(struct simulation_memory),
        .writable = ((struct simulation *)process)->is_loaded,
    };
    return true;
}

static struct file_identity identify(struct process *process __attribute__((unused)),
                                     const struct process_module *module __attribute__((unused)))
{
    return (struct file_identity){.inode = 1};
}

static int open_module_file(struct process *process,
                            const struct process_module *module __attribute__((unused)))
{
    struct simulation *simulation = (struct simulation *)process;
    simulation->opens++;
    return simulation->can_open ? sample_file(simulation->file, sizeof(*simulation->file)) : -1;
}

static int set_up(void **state)
{
    static const struct process_operations operations = {.read = read_memory,
                                                         .list_modules = list_modules,
                                                         .list_regions = list_regions,
                                                         .module_identity = identify,
                                                         .open_module_file = open_module_file};
    struct simulation *simulation = xcalloc(1, sizeof(*simulation));
    simulation->process.operations = &operations;
    simulation->file = sample_elf_create(true);
    simulation->memory.elf = *simulation->file;
    simulation->is_loaded = simulation->can_open = true;
    simulation->locator = locator_create(&simulation->log);
    *state = simulation;
    return 0;
}

static int tear_down(void **state)
{
    struct simulation *simulation = *state;
    locator_destroy(simulation->locator);
    free(simulation->file);
    free(simulation);
    return 0;
}

#define FOUND (-1)

/* FOUND, or the kind of error. */
static int find(struct simulation *simulation)
{
    struct error error;
    bool found = locator_find(simulation->locator, &simulation->process, &simulation->runtime, &error);
    return found ? FOUND : (int)error.kind;
}

static void put(uint8_t *at, uint64_t word)
{
    memcpy(at, &word, sizeof(word));
}

/* The offsets are those in the headers of 3.8. */
static void add_interpreter(struct simulation_memory *memory)
{
    put(memory->elf.runtime + 32, IN_PROCESS(interpreter));
    put(memory->elf.runtime + 40, IN_PROCESS(interpreter));
    put(memory->elf.runtime + 48, 1);
}

static void link_thread(struct simulation_memory *memory)
{
    put(memory->interpreter + 8, IN_PROCESS(thread));
}

static void start_python(struct simulation_memory *memory)
{
    add_interpreter(memory);
    link_thread(memory);
    put(memory->thread + 16, IN_PROCESS(interpreter));
}

TEST(each_moment_of_a_start_is_understood)
{
    struct simulation *simulation = *state;
    struct simulation_memory *memory = &simulation->memory;
    simulation->is_loaded = false;
    assert_int_equal(find(simulation), ERROR_NOT_READY);
    memset(memory->elf.runtime, 0x48, sizeof(memory->elf.runtime)); /* other bytes of the file */
    assert_int_equal(find(simulation), ERROR_NOT_READY);

    memory->elf = *simulation->file;
    simulation->is_loaded = true;
    void (*const steps[])(struct simulation_memory *) = {add_interpreter, link_thread, start_python};
    for (size_t i = 0; i <= COUNT_OF(steps); i++) {
        if (i)
            steps[i - 1](memory);
        assert_int_equal(find(simulation), FOUND);
        assert_int_equal(simulation->runtime.has_started, i == COUNT_OF(steps));
        assert_int_equal(simulation->runtime.anchors.interpreters_head, IN_PROCESS(elf.runtime) + 32);
    }
    assert_int_equal(simulation->opens, 1);
}

TEST(a_file_that_is_not_python_is_remembered)
{
    struct simulation *simulation = *state;
    memset(simulation->file->names, 0, sizeof(simulation->file->names));
    memset(simulation->file->text, 0, sizeof(simulation->file->text));
    assert_int_equal(find(simulation), ERROR_NOT_PYTHON);
    simulation->opens = 0;
    assert_int_equal(find(simulation), ERROR_NOT_PYTHON);
    assert_int_equal(simulation->opens, 0);
}

TEST(what_memory_shows_is_not_held_against_the_file)
{
    struct simulation *simulation = *state;
    simulation->can_open = false;
    memset(simulation->memory.elf.names, 0, sizeof(simulation->file->names));
    memset(simulation->memory.elf.text, 0, sizeof(simulation->file->text));
    assert_int_equal(find(simulation), ERROR_NOT_PYTHON);
    simulation->memory.elf = *simulation->file;
    assert_int_equal(find(simulation), FOUND);
}

TEST(a_scan_passes_over_other_pointers_to_the_interpreter)
{
    struct simulation *simulation = *state;
    memset(simulation->file->names, 0, sizeof(simulation->file->names));
    assert_int_equal(find(simulation), ERROR_NOT_READY);
    start_python(&simulation->memory);
    put(simulation->memory.elf.runtime, IN_PROCESS(interpreter));
    assert_int_equal(find(simulation), FOUND);
    assert_string_equal(simulation->runtime.method, "data-scan");
    assert_int_equal(simulation->runtime.address, IN_PROCESS(elf.runtime));
}

TEST(a_list_that_never_ends_is_refused)
{
    struct simulation *simulation = *state;
    start_python(&simulation->memory);
    put(simulation->memory.interpreter, IN_PROCESS(interpreter));
    assert_int_equal(find(simulation), ERROR_UNSUPPORTED);
}

static void count_line(void *count, const char *line __attribute__((unused)))
{
    ++*(size_t *)count;
}

TEST(asking_again_logs_only_news)
{
    struct simulation *simulation = *state;
    size_t lines = 0;
    simulation->log = (struct log){true, count_line, &lines};
    find(simulation);
    size_t at_first = lines;
    find(simulation);
    assert_int_equal(lines, at_first);
    start_python(&simulation->memory);
    find(simulation);
    assert_true(lines > at_first);
}

static bool read_array(void *array, uint64_t address, void *data, size_t size)
{
    memcpy(data, (char *)array + address, size);
    return true;
}

static size_t count_matches(uint8_t *array, size_t size, uint64_t budget, struct bytes text)
{
    size_t count = 0;
    struct sweep sweep;
    struct image_memory source = {read_array, array};
    for (sweep_start(&sweep, source, (struct image_range){0, size}, &budget); sweep_next(&sweep);) {
        for (size_t at = 0; sweep_find(&sweep, text, &at); at++)
            count++;
    }
    return count;
}

TEST(a_sweep_finds_each_match_once)
{
    uint64_t seed = 2;
    for (size_t round = 0; round < 20; round++) {
        size_t size = 16 + random_below(&seed, 3 * SWEEP_STEP);
        uint8_t *array = xcalloc(size, 1);
        for (size_t i = 0; i < size; i++)
            array[i] = (uint8_t)random_below(&seed, 2);
        struct bytes text = bytes_of(array, 1 + random_below(&seed, 5));
        size_t expected = 0;
        for (size_t i = 0; i + text.size <= size; i++)
            expected += memcmp(array + i, text.data, text.size) == 0;
        assert_int_equal(count_matches(array, size, size, text), expected);
        free(array);
    }
}

TEST(a_sweep_over_its_budget_reads_both_ends)
{
    size_t size = (size_t)20 * SWEEP_STEP + 3;
    uint8_t *array = xcalloc(size, 1);
    array[0] = array[size - 1] = 'e';
    array[size / 2] = 'm';
    assert_int_equal(count_matches(array, size, size / 5, bytes_of_string("e")), 2);
    assert_int_equal(count_matches(array, size, size / 5, bytes_of_string("m")), 0);
    assert_int_equal(count_matches(array, size, 0, bytes_of_string("e")), 0);
    free(array);
}

#define VARIABLE(cpu, address, code) getter_variable(cpu, bytes_of(code, sizeof(code) - 1), address)

/* The answers are those of a disassembler. */
TEST(getters_are_decoded)
{
    assert_int_equal(VARIABLE(IMAGE_CPU_X86_64, 0x116e00, "\x48\x8b\x05\xc9\x08\x0e\x00\xc3"), 0x1f76d0);
    assert_int_equal(
        VARIABLE(IMAGE_CPU_X86_64, 0x1000, "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x48\x8b\x05\xf0\xff\xff\xff"),
        0xfff);
    assert_int_equal(VARIABLE(IMAGE_CPU_X86_64, 0x1000, "\x48\x8b\x05\xc9"), 0);
    assert_int_equal(VARIABLE(IMAGE_CPU_X86_64, 0x1000, "\xe9\x01\x02\x03\x04\x05\x06\x07"), 0);
    assert_int_equal(VARIABLE(IMAGE_CPU_ARM64, 0x1000, "\xc0\x03\x5f\xd6\xc0\x03\x5f\xd6"), 0);
    assert_int_equal(VARIABLE(IMAGE_CPU_ARM64, 0x66394, "\x40\x17\x00\x90\x00\xd8\x43\xf9"), 0x34e000 + 1968);
    assert_int_equal(VARIABLE(IMAGE_CPU_ARM64, 0x1c4c6c, "\x00\x15\x00\x90\x00\x00\x2e\x91\x00\x00\x40\xf9"),
                     0x464000 + 2944);
}

#define SIMULATED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_TESTS(SIMULATED(each_moment_of_a_start_is_understood), SIMULATED(a_file_that_is_not_python_is_remembered),
          SIMULATED(what_memory_shows_is_not_held_against_the_file),
          SIMULATED(a_scan_passes_over_other_pointers_to_the_interpreter),
          SIMULATED(a_list_that_never_ends_is_refused), SIMULATED(asking_again_logs_only_news),
          cmocka_unit_test(a_sweep_finds_each_match_once),
          cmocka_unit_test(a_sweep_over_its_budget_reads_both_ends), cmocka_unit_test(getters_are_decoded))
