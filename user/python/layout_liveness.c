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
    };
    unsigned version = build->version >> 16;
    if (version == 0x0207) {
        /* f_code is followed by f_builtins, f_globals, f_locals, f_valuestack and f_stacktop. */
        liveness.stack_top = layout->frame.code + 5 * (uint32_t)sizeof(uint64_t);
        liveness.reference_count = layout->object.type - (uint32_t)sizeof(uint64_t);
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
