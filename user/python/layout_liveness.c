#include "python/layout_liveness.h"

struct frame_liveness python_frame_liveness(const struct python_build *build,
                                            const struct python_layout *layout)
{
    struct frame_liveness liveness = {
        .read_size = layout->frame.read_size,
        .stack_top = LAYOUT_ABSENT,
        .state = LAYOUT_ABSENT,
        .saved_depth = LAYOUT_ABSENT,
        .reference_count = LAYOUT_ABSENT,
        .value_stack = LAYOUT_ABSENT,
        .function_code = LAYOUT_ABSENT,
    };
    unsigned version = build->version >> 16;
    const uint32_t word = sizeof(uint64_t);
    if (version <= 0x030a) {
        /* f_code is followed by f_builtins, f_globals, f_locals, f_valuestack and f_stacktop. */
        liveness.value_stack = layout->frame.code + 4 * word;
        /* A function's first member, until 3.10 put four others in front. */
        liveness.function_code = layout->object.type + (version == 0x030a ? 5 : 1) * word;
    }
    if (version == 0x0207) {
        liveness.stack_top = liveness.value_stack + word;
        liveness.reference_count = layout->object.type - word;
    } else if (version <= 0x030a) {
        /* f_lasti is followed by f_lineno, f_iblock and f_executing, which 3.10 turned into f_state. */
        liveness.state = layout->frame.lasti + 3 * (uint32_t)sizeof(int32_t);
        liveness.state_executing = version == 0x030a ? 0 : 1;
        liveness.read_size = MAX(liveness.read_size, liveness.state + 1);
    } else if (version <= 0x030d) {
        if (layout->frame.instruction + sizeof(uint64_t) + sizeof(int32_t) <= liveness.read_size)
            liveness.saved_depth = layout->frame.instruction + (uint32_t)sizeof(uint64_t);
        /* RETURN_VALUE, and from 3.12 RETURN_CONST. */
        liveness.return_opcodes[0] = version == 0x030d ? 36 : 83;
        liveness.return_opcodes[1] = version == 0x030d ? 103 : version == 0x030c ? 121 : 0;
    }
    return liveness;
}
