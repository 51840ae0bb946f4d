#include "native/demangle.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>

#include "base/text.h"

struct demangling {
    struct buffer *out;
    size_t limit;
    jmp_buf give_up;
};

/* A short name can stand for an exponentially long one, and libiberty has no other way to be stopped. */
static void add_piece(const char *text, size_t size, void *context)
{
    struct demangling *state = context;
    buffer_add(state->out, text, MIN(size, state->limit - state->out->size));
    if (state->out->size == state->limit)
        longjmp(state->give_up, 1);
}

static bool try_demangler(struct buffer *out, const char *name,
                          int (*demangler)(const char *, int, demangle_callbackref, void *))
{
    struct demangling state = {.out = out, .limit = out->size + DEMANGLED_MAX_SIZE};
    if (setjmp(state.give_up) || demangler(name, DMGL_NO_OPTS, add_piece, &state))
        return true;
    out->size = state.limit - DEMANGLED_MAX_SIZE;
    return false;
}

/* Takes one "5numpy_" off a Cython name. */
static bool take_scope(const char **name, struct bytes *scope)
{
    char *text;
    unsigned long size = isdigit((unsigned char)**name) ? strtoul(*name, &text, 10) : 0;
    if (!size || size >= strlen(text) || text[size] != '_' || !text[size + 1])
        return false;
    *scope = bytes_of(text, size);
    *name = text + size + 1;
    return true;
}

/* "__pyx_pw_5numpy_6random_9Generator_13normal" is numpy.random.Generator.normal: scopes have their length
 * in front, and the last part has a serial number or none. */
static bool demangle_cython(struct buffer *out, const char *name)
{
    static const char *const kinds[] = {"__pyx_pw_", "__pyx_pf_", "__pyx_f_", "__pyx_gb_"};
    const char *rest = NULL;
    for (size_t i = 0; text_starts_with(name, "__pyx_") && !rest && i < COUNT_OF(kinds); i++) {
        const char *kind = strstr(name, kinds[i]); /* a fused function has "__pyx_fuse_0" before it */
        rest = kind ? kind + strlen(kinds[i]) : NULL;
    }
    if (!rest || !isdigit((unsigned char)*rest))
        return false;
    for (struct bytes scope; take_scope(&rest, &scope); buffer_add_byte(out, '.'))
        buffer_add(out, scope.data, scope.size);
    buffer_add_string(out, rest + strspn(rest, DECIMAL_DIGITS));
    return true;
}

/* Cython's C++ output has its own names inside those of C++: "_ZL", a length, the name, the parameters. */
static bool demangle_cython_in_cxx(struct buffer *out, char *name)
{
    if (!text_starts_with(name, "_Z"))
        return false;
    char *inner;
    unsigned long size = strtoul(name + 2 + (name[2] == 'L'), &inner, 10);
    if (size > strlen(inner) || !text_starts_with(inner, "__pyx_"))
        return false;
    char after = inner[size];
    inner[size] = '\0';
    bool is_done = demangle_cython(out, inner);
    inner[size] = after;
    return is_done;
}

void demangle(struct buffer *out, const char *symbol)
{
    char name[DEMANGLED_MAX_SIZE + 1];
    snprintf(name, sizeof(name), "%.*s", DEMANGLED_MAX_SIZE, symbol);
    name[strcspn(name, "@")] = '\0';
    if (try_demangler(out, name, rust_demangle_callback))
        return;
    static const char *const suffixes[] = {".cold",      ".isra.", ".part.",     ".constprop.",
                                           ".lto_priv.", ".llvm.", ".localalias"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix != name)
            *suffix = '\0';
    }
    if (!demangle_cython(out, name) && !demangle_cython_in_cxx(out, name) &&
        !try_demangler(out, name, cplus_demangle_v3_callback))
        buffer_add_string(out, name);
}
