/* A RECORD_STACK_TOP is a sample_record with its frames cut short, and then a struct stack_top_end. The
 * frames left out are the root of the last such record from the same CPU. */
#pragma once

#include "bpf/record.h"

struct stack_top_end {
    uint32_t cpu;
    uint32_t shared_count;
};
