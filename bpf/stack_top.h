/* A RECORD_STACK_TOP is a sample_record with its frames cut short, and then a struct stack_top_end. The
 * frames left out are those that came before `last` in the previous such record from the same CPU. */
#pragma once

#include "bpf/record.h"

struct stack_top_end {
    uint32_t cpu;
    uint32_t shared_count;
    struct frame_record last; /* a segment's end, which differs too often to be shared */
};
