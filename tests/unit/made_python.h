/* An address space that holds a made-up interpreter, laid out as a real version would have it. */
#pragma once

#include "python/locate.h"

#define MADE_BASE UINT64_C(0x7f0000000000)
#define MADE_SIZE ((size_t)2 << 20)
#define MADE_INSTRUCTION 6 /* the byte offset at which every frame stands */

struct made_python {
    struct python_runtime runtime;
    size_t used;
    size_t reads;
    uint32_t last_version;
    uint8_t memory[MADE_SIZE];
};

/* For 3.`minor`, up to 3.12. The caller frees it. */
struct made_python *made_python_create(uint32_t minor);
/* Counts each call in `reads`. */
bool made_python_read(struct made_python *python, uint64_t address, void *data, size_t size);
/* These two do nothing for an absent offset. */
void made_put(struct made_python *python, uint64_t object, uint32_t offset, uint64_t value);
void made_put_u32(struct made_python *python, uint64_t object, uint32_t offset, uint32_t value);

/* Each of these gives the new object's address. Interpreters and states go to the front of their lists. */
uint64_t made_interpreter(struct made_python *python, uint32_t id);
uint64_t made_state(struct made_python *python, uint64_t interpreter, uint64_t thread_id);
uint64_t made_code(struct made_python *python, const char *name);
/* Makes it the state's running frame, called by the one that was. A `code` of 0 makes an entry frame. */
uint64_t made_call(struct made_python *python, uint64_t state, uint64_t code);
