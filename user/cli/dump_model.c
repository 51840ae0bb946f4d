#include "cli/dump_model.h"

#include "base/text.h"

struct dump dump_make(struct dump_options options)
{
    return (struct dump){
        .options = options,
        .processes = VECTOR_OF(struct dump_process),
        .locals = VECTOR_OF(struct dump_local),
    };
}

void dump_process_free(struct dump_process *process)
{
    for (size_t i = 0; i < process->threads.count; i++)
        vector_free(&((struct dump_thread *)vector_at(&process->threads, i))->frames);
    vector_free(&process->threads);
}

void dump_free(struct dump *dump)
{
    for (size_t i = 0; i < dump->processes.count; i++)
        dump_process_free(vector_at(&dump->processes, i));
    vector_free(&dump->processes);
    vector_free(&dump->locals);
    intern_free(&dump->strings);
}

const char *dump_string(struct dump *dump, const char *text)
{
    struct buffer valid = {0};
    text_add_valid(&valid, bytes_of_string(text));
    uint32_t id = intern_add(&dump->strings, bytes_of_string(buffer_string(&valid)));
    buffer_free(&valid);
    return intern_string(&dump->strings, id);
}
