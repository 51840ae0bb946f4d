/* Makes whole samples of RECORD_STACK_TOP: see bpf/stack_top.h. */
#pragma once

#include "base/bytes.h"
#include "base/vector.h"
#include "bpf/stack_top.h"

/* `{0}` is ready for use. */
struct stack_tops {
    struct vector of_cpu;
};

void stack_tops_free(struct stack_tops *tops);
/* Takes each such record, in the kernel's order. The sample is valid until the next call. */
struct bytes stack_tops_complete(struct stack_tops *tops, struct bytes record);
