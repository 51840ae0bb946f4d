/* Small definitions that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define PYEBPF_VERSION "0.1.0"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) (((a) < (b)) ? (a) : (b))
#define MAX(a, b) (((a) > (b)) ? (a) : (b))
/* -1, 0 or 1, for sorting in rising order. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#ifdef __MINGW_PRINTF_FORMAT
#define PRINTF_LIKE(at, first) __attribute__((format(__MINGW_PRINTF_FORMAT, at, first)))
#else
#define PRINTF_LIKE(at, first) __attribute__((format(printf, at, first)))
#endif

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* Of a pointer in a target. */
#define WORD_SIZE sizeof(uint64_t)
/* The smallest page of any system: so much memory, aligned, can be read whole or not at all. */
#define PAGE_BYTES 4096
