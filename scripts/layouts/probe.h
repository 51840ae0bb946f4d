/* The probes measure CPython's structures. generate.py compiles them against each set of headers, for any
 * target, and reads the constants out of the compiler's output: nothing is run. A field left out is absent.
 */
#pragma once

#include <patchlevel.h>

#define SINCE(minor) (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION >= (minor))

#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <stddef.h>
#include <stdint.h>
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif SINCE(8)
#include <internal/pycore_pystate.h>
#elif SINCE(7)
#include <internal/pystate.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe.h>
#endif
#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#else
#include <longintrepr.h>
#endif

#include "bpf/layout.h"

#define EMIT(text, value) __asm__ volatile(text : : "i"((uint32_t)(value)))
#define VALUE(field, value) EMIT("measured " #field, value)
#define OFFSET(field, type, member) VALUE(field, offsetof(type, member))

/* The bits that a bit-field takes in the group `word`, and the same within its own 32-bit word. */
#define BITS_OF(type, word, bits, all_ones)                                                                  \
    ({                                                                                                       \
        __typeof__(((type *)0)->word) flags;                                                                 \
        uint64_t mask = 0;                                                                                   \
        __builtin_memset(&flags, 0, sizeof(flags));                                                          \
        flags.bits = all_ones;                                                                               \
        __builtin_memcpy(&mask, &flags, sizeof(flags));                                                      \
        mask;                                                                                                \
    })
#define MASK_OF(...) (BITS_OF(__VA_ARGS__) | BITS_OF(__VA_ARGS__) >> 32)

/* Where `_Py_DebugOffsets` gives a field. */
#define PUBLISHED(field, member) EMIT("published " #field, offsetof(_Py_DebugOffsets, member))

/* A published value that others are derived from or checked against. */
#define LANDMARK(field, member, value)                                                                       \
    VALUE(landmarks.field, value);                                                                           \
    PUBLISHED(landmarks.field, member)
