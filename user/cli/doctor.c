/* pyebpf doctor: which backend works here and, if not BPF, why. */
#include <inttypes.h>
#include <unistd.h>

#include "backend/sampler.h"
#include "cli/arguments.h"
#include "cli/commands.h"

typedef struct sampler *create_sampler(const struct sampler_options *, struct sampler_sink, struct error *);

static void ignore_record(void *context __attribute__((unused)),
                          const struct record_header *record __attribute__((unused)),
                          size_t size __attribute__((unused)))
{
}

/* Starts the sampler for real, on no process. */
static bool can_start(create_sampler *create, const struct log *log, struct error *error)
{
    struct sampler_options options = {.rate = 100, .follow_children = true, .log = log};
    struct sampler *sampler = create(&options, (struct sampler_sink){.deliver = ignore_record}, error);
    if (sampler)
        sampler->ops->destroy(sampler);
    return sampler != NULL;
}

static bool can_read_memory(struct error *error)
{
    static const char known[] = "pyebpf";
    char copy[sizeof(known)];
    struct process *self = process_open((uint32_t)getpid(), error);
    if (!self)
        return false;
    bool was_read = process_read(self, (uintptr_t)known, copy, sizeof(copy));
    process_close(self);
    if (was_read)
        return true;
    fail(error, ERROR_PERMISSION, "the system lets no process's memory be read");
    return error_remedy(error, "Allow process_vm_readv in the seccomp profile, or mount /proc.");
}

static void print_finding(const char *backend, bool works, const char *detail, const struct error *error)
{
    if (works)
        printf("%-5s works: %s\n", backend, detail);
    else
        printf("%-5s cannot be used: %s\n      %s\n", backend, error->message, error->remedy);
}

static int run(const struct arguments *arguments)
{
    const struct log *log = arguments_log(arguments);
    struct error error;
    if (!arguments_refuse_operands(arguments, &error))
        return error_report(&error);
    bool bpf_works = can_start(bpf_sampler_create, log, &error);
    print_finding("bpf", bpf_works, "the kernel accepted the programs and started the timers", &error);
    bool user_works = can_start(poll_sampler_create, log, &error) && can_read_memory(&error);
    print_finding("user", user_works,
                  "on programs that pyebpf launches, and on any that it has the right to debug", &error);
    if (user_works)
        printf("\n--backend auto will use %s.\n", bpf_works ? "bpf" : "user");
    return command_finish_printing() == 0 && user_works ? 0 : 1;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "Say which backend works here, and what to change",
    .usage = "[OPTIONS]",
    .description = "Starts each backend, on no process, and reports the cause and the remedy if one fails. "
                   "The exit status is 0 if pyebpf can profile here at all.",
    .groups = (const struct option_group *const[]){NULL},
    .run = run,
};
