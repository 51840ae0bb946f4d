#include "python/repr.h"

#include <inttypes.h>

#include "base/text.h"
#include "python/dicts.h"
#include "python/repr_numbers.h"

struct writer {
    struct heap *heap;
    struct buffer *out;
    size_t limit; /* on the buffer's size */
    bool is_python2;
    size_t depth;
    uint64_t containers[REPR_MAX_DEPTH]; /* those that are open */
};

static void add_object(struct writer *writer, uint64_t object);

static void add(struct writer *writer, const char *text)
{
    buffer_add_string(writer->out, text);
}

static bool is_full(const struct writer *writer)
{
    return writer->out->size >= writer->limit;
}

/* Python asks the Unicode database. This knows its controls, separators and private ranges, but not which
 * characters are unassigned. */
static bool is_printable(uint32_t character)
{
    static const uint32_t hidden[][2] = {
        {0, 0x1f},          {0x7f, 0xa0},          {0xad, 0xad},     {0x600, 0x605},   {0x61c, 0x61c},
        {0x1680, 0x1680},   {0x180e, 0x180e},      {0x2000, 0x200f}, {0x2028, 0x202f}, {0x205f, 0x206f},
        {0x3000, 0x3000},   {0xd800, 0xf8ff},      {0xfeff, 0xfeff}, {0xfff0, 0xfffb}, {0xfffe, 0xffff},
        {0xe0000, 0xe00ff}, {0xe01f0, UINT32_MAX},
    };
    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        if (character >= hidden[i][0] && character <= hidden[i][1])
            return false;
    return true;
}

static void add_character(struct writer *writer, uint32_t character, char quote, bool is_ascii)
{
    if (character == (uint32_t)quote || character == '\\')
        buffer_printf(writer->out, "\\%c", (char)character);
    else if (character == '\t' || character == '\n' || character == '\r')
        add(writer, character == '\t' ? "\\t" : character == '\n' ? "\\n" : "\\r");
    else if (is_printable(character) && (character < 0x80 || !is_ascii))
        text_add_character(writer->out, character);
    else if (character <= 0xff)
        buffer_printf(writer->out, "\\x%02" PRIx32, character);
    else if (character <= 0xffff)
        buffer_printf(writer->out, "\\u%04" PRIx32, character);
    else
        buffer_printf(writer->out, "\\U%08" PRIx32, character);
}

static char choose_quote(struct writer *writer, struct characters characters)
{
    bool has_single = false, has_double = false;
    uint32_t character;
    for (size_t i = 0; i < REPR_MAX_SIZE && object_character_at(writer->heap, characters, i, &character);
         i++) {
        has_single |= character == '\'';
        has_double |= character == '"';
    }
    return has_single && !has_double ? '"' : '\'';
}

static void add_string(struct writer *writer, uint64_t object, const char *prefix, bool is_ascii)
{
    struct characters characters = object_characters(writer->heap, object);
    char quote = choose_quote(writer, characters);
    buffer_printf(writer->out, "%s%c", prefix, quote);
    uint64_t count = 0;
    uint32_t character;
    for (; !is_full(writer) && object_character_at(writer->heap, characters, count, &character); count++)
        add_character(writer, character, quote, is_ascii);
    buffer_printf(writer->out, "%c%s", quote, count < characters.count ? "..." : "");
}

/* Starts the next item of a container. False if there is no room for it. */
static bool begin_item(struct writer *writer, uint64_t *count)
{
    if ((*count)++ > 0)
        add(writer, ", ");
    if (!is_full(writer))
        return true;
    add(writer, "...");
    return false;
}

/* Gives the number of items begun. */
static uint64_t add_contents(struct writer *writer, uint64_t object)
{
    struct heap *heap = writer->heap;
    uint64_t count = 0;
    struct items items = object_items(heap, object);
    while (count < items.count && begin_item(writer, &count))
        add_object(writer, object_item_at(heap, items, count - 1));
    for (struct set_cursor at = set_begin(heap, object); set_next(heap, &at) && begin_item(writer, &count);)
        add_object(writer, at.key);
    for (struct dict_cursor at = dict_begin(heap, object);
         dict_next(heap, &at) && begin_item(writer, &count);) {
        add_object(writer, at.key);
        add(writer, ": ");
        add_object(writer, at.value);
    }
    return count;
}

static bool may_open(const struct writer *writer, uint64_t object)
{
    for (size_t i = 0; i < writer->depth; i++)
        if (writer->containers[i] == object)
            return false;
    return writer->depth < REPR_MAX_DEPTH;
}

static void add_container(struct writer *writer, uint64_t object, const char brackets[2])
{
    buffer_add_byte(writer->out, (uint8_t)brackets[0]);
    if (may_open(writer, object)) {
        writer->containers[writer->depth++] = object;
        if (add_contents(writer, object) == 1 && brackets[0] == '(')
            add(writer, ",");
        writer->depth--;
    } else {
        add(writer, "...");
    }
    buffer_add_byte(writer->out, (uint8_t)brackets[1]);
}

static bool is_empty_set(struct writer *writer, uint64_t object)
{
    struct set_cursor at = set_begin(writer->heap, object);
    return !set_next(writer->heap, &at);
}

static void add_set(struct writer *writer, uint64_t object)
{
    if (writer->is_python2 || !is_empty_set(writer, object))
        add_container(writer, object, writer->is_python2 ? "[]" : "{}");
}

static double double_at(struct writer *writer, uint64_t object, size_t index)
{
    double value = 0;
    heap_read(writer->heap, object + writer->heap->layout.instance.header_size + index * sizeof(value),
              &value, sizeof(value));
    return value;
}

static void add_type_name(struct writer *writer, const struct object_type *type)
{
    text_add_valid(writer->out, bytes_of_string(type->name));
}

static void add_class(struct writer *writer, uint64_t object)
{
    struct object_type type = type_at(writer->heap, object);
    add(writer, "<class '");
    add_type_name(writer, &type);
    add(writer, "'>");
}

static void add_value(struct writer *writer, uint64_t object, enum object_kind kind)
{
    switch (kind) {
    case OBJECT_NONE:
        add(writer, "None");
        break;
    case OBJECT_BOOL:
        add(writer, object_int(writer->heap, object) ? "True" : "False");
        break;
    case OBJECT_INT:
        repr_add_int(writer->heap, object, writer->out);
        break;
    case OBJECT_FLOAT:
        repr_add_float(double_at(writer, object, 0), writer->out);
        break;
    case OBJECT_COMPLEX:
        repr_add_complex(double_at(writer, object, 0), double_at(writer, object, 1), writer->out);
        break;
    case OBJECT_TEXT:
        add_string(writer, object, writer->is_python2 ? "u" : "", writer->is_python2);
        break;
    case OBJECT_BYTES:
    case OBJECT_BYTEARRAY:
        add_string(writer, object, writer->is_python2 && kind == OBJECT_BYTES ? "" : "b", true);
        break;
    case OBJECT_SET:
    case OBJECT_FROZENSET:
        add_set(writer, object);
        break;
    default:
        add_container(writer, object, kind == OBJECT_TUPLE ? "()" : kind == OBJECT_LIST ? "[]" : "{}");
    }
}

/* Whether there is no literal for it. */
static bool needs_type_name(struct writer *writer, uint64_t object, const struct object_type *type)
{
    if (type->is_derived || type->kind == OBJECT_BYTEARRAY || type->kind == OBJECT_FROZENSET)
        return true;
    return type->kind == OBJECT_SET && (writer->is_python2 || is_empty_set(writer, object));
}

static void add_object(struct writer *writer, uint64_t object)
{
    struct object_type type = object_type(writer->heap, object);
    if (type.kind == OBJECT_UNREADABLE) {
        buffer_printf(writer->out, "<unreadable at 0x%" PRIx64 ">", object);
    } else if (type.kind == OBJECT_TYPE) {
        add_class(writer, object);
    } else if (type.kind < OBJECT_FIRST_VALUE || type.kind > OBJECT_LAST_VALUE) {
        add(writer, "<");
        add_type_name(writer, &type);
        buffer_printf(writer->out, " object at 0x%" PRIx64 ">", object);
    } else if (needs_type_name(writer, object, &type)) {
        add_type_name(writer, &type);
        add(writer, "(");
        add_value(writer, object, type.kind);
        add(writer, ")");
    } else {
        add_value(writer, object, type.kind);
    }
}

void repr_add(struct heap *heap, uint64_t object, struct buffer *out)
{
    struct writer writer = {.heap = heap,
                            .out = out,
                            .limit = out->size + REPR_MAX_SIZE,
                            .is_python2 = heap->core->string.state == LAYOUT_ABSENT};
    add_object(&writer, object);
}
