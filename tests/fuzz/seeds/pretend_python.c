/* Passes for a running CPython, with no C library, so that it can be linked for any system.
 * MINOR is 6, 8 or 13. With NAMELESS nothing is exported; with HEADLESS no variable heads the interpreters.
 */
#include "addresses.h"

#ifndef MINOR
#define MINOR 8
#endif
#if defined(NAMELESS)
#define EXPORT __attribute__((used, visibility("hidden")))
#elif defined(_WIN32)
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif
#if MINOR < 13
#define RUNTIME_SECTION
#elif defined(__APPLE__)
#define RUNTIME_SECTION __attribute__((section("__DATA,PyRuntime")))
#elif defined(_WIN32)
#define RUNTIME_SECTION __attribute__((section("PyRuntim")))
#else
#define RUNTIME_SECTION __attribute__((section(".PyRuntime")))
#endif
#define QUOTE(number) #number
#define TEXT(number) QUOTE(number)
#define ON_HEAP(object) ((char *)(object) + (HEAP_AT - LOADED_AT))

EXPORT const char text[] = "Fatal Python error: \0hexversion\0cpython-3" TEXT(MINOR) "\0 3." TEXT(MINOR) ".1";
EXPORT char banner[64 << 10] = "3." TEXT(MINOR) ".1 (default)";

/* The indices are those of 3.6 and 3.8. One type is both `dict` and `bytes`. */
static void *type[22] = {[21] = (void *)(1U << 27 | 1U << 29)};
static void *object[2] = {[1] = type};
static void *code[16] = {[14] = object, [15] = object};
static void *frame[5] = {[4] = code};
static void *interpreter[4];
__attribute__((used)) static void *thread[24] = {
    [2] = ON_HEAP(interpreter), [3] = frame, [19] = type, [22] = type};
static void *interpreter[4] = {[1] = thread, [2] = MINOR == 6 ? object : 0};

#if defined(HEADLESS)
static void *volatile interp_head;
#elif MINOR == 6
static void *volatile interp_head = ON_HEAP(interpreter);
EXPORT void *_PyThreadState_Current = thread;
#elif MINOR == 8
EXPORT void *_PyRuntime[7] = {[4] = ON_HEAP(interpreter), ON_HEAP(interpreter), (void *)1};
#define interp_head _PyRuntime[4]
#else
EXPORT RUNTIME_SECTION unsigned long long _PyRuntime[128] = {0x7970677562656478 /* "xdebugpy" */, 0x030d01f0};
EXPORT const unsigned Py_Version = 0x030d01f0;
#define interp_head 0
#endif

EXPORT void *PyInterpreterState_Head(void)
{
    return interp_head;
}

/* The function above is decoded from 16 bytes, so more code must follow it. */
EXPORT void *Py_Main(void)
{
    return banner;
}
