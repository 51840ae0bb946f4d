#include "top/screen.h"

#include "base/text.h"

struct character_range {
    uint32_t first;
    uint32_t last;
    int width;
};

/* The common characters that are not one column wide. The terminal does not wrap, so a character that is
 * missing here can only shift the end of its own line. */
static const struct character_range unusual_widths[] = {
    {0x0300, 0x036f, 0},   {0x0483, 0x0489, 0},   {0x0591, 0x05bd, 0},   {0x064b, 0x065f, 0},
    {0x1100, 0x115f, 2},   {0x1160, 0x11ff, 0},   {0x1ab0, 0x1aff, 0},   {0x1dc0, 0x1dff, 0},
    {0x200b, 0x200f, 0},   {0x20d0, 0x20ff, 0},   {0x2e80, 0x303e, 2},   {0x3099, 0x309a, 0},
    {0x3041, 0x4dbf, 2},   {0x4e00, 0xa4cf, 2},   {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2},
    {0xfe00, 0xfe0f, 0},   {0xfe20, 0xfe2f, 0},   {0xfe30, 0xfe6f, 2},   {0xff01, 0xff60, 2},
    {0xffe0, 0xffe6, 2},   {0x1f300, 0x1f64f, 2}, {0x1f680, 0x1f6ff, 2}, {0x1f900, 0x1faff, 2},
    {0x20000, 0x3fffd, 2}, {0xe0100, 0xe01ef, 0},
};

static int character_width(uint32_t character)
{
    for (size_t i = 0; character >= unusual_widths[0].first && i < COUNT_OF(unusual_widths); i++)
        if (character >= unusual_widths[i].first && character <= unusual_widths[i].last)
            return unusual_widths[i].width;
    return 1;
}

/* The longest start of `text` that fits in `room` columns. */
static struct bytes fitting_part(struct bytes text, int room, int *width)
{
    size_t at = 0;
    for (*width = 0; at < text.size;) {
        uint32_t character = 0;
        size_t size = utf8_decode(bytes_of(text.data + at, text.size - at), &character);
        if (!size || character_width(character) > room - *width)
            break;
        *width += character_width(character);
        at += size;
    }
    return bytes_of(text.data, at);
}

int screen_width_of(struct bytes text)
{
    int width;
    fitting_part(text, INT32_MAX, &width);
    return width;
}

void screen_init(struct screen *screen, enum screen_kind kind)
{
    *screen = (struct screen){.kind = kind, .shown = VECTOR_OF(struct buffer)};
}

void screen_forget(struct screen *screen)
{
    for (size_t i = 0; i < screen->shown.count; i++)
        buffer_free(vector_at(&screen->shown, i));
    vector_free(&screen->shown);
}

void screen_free(struct screen *screen)
{
    screen_forget(screen);
    buffer_free(&screen->line);
    buffer_free(&screen->scratch);
    buffer_free(&screen->output);
}

void screen_begin(struct screen *screen, int columns, int rows)
{
    if (columns != screen->columns || rows != screen->rows)
        screen_forget(screen);
    if (screen->kind != SCREEN_TEXT)
        vector_resize(&screen->shown, (size_t)rows);
    screen->columns = columns;
    screen->rows = rows;
    screen->row = 0;
    buffer_clear(&screen->output);
}

static void set_style(struct screen *screen, enum style style)
{
    static const char *const monochrome[STYLE_COUNT] = {"", ";1", ";2", ";1", ";1", "", ""};
    static const char *const colour[STYLE_COUNT] = {"", ";1", ";2", ";36", ";1;31", ";33", ";35"};
    if (screen->kind == SCREEN_TEXT)
        return;
    if (screen->is_highlighted)
        buffer_printf(&screen->line, "\033[0;7%sm", style == STYLE_STRONG ? ";1" : "");
    else
        buffer_printf(&screen->line, "\033[0%sm",
                      (screen->kind == SCREEN_COLOUR ? colour : monochrome)[style]);
}

void screen_add(struct screen *screen, enum style style, const char *text)
{
    int room = screen_room(screen), width;
    if (room <= 0 || !*text)
        return;
    buffer_clear(&screen->scratch);
    text_add_printable(&screen->scratch, bytes_of_string(text));
    struct bytes whole = buffer_bytes(&screen->scratch);
    struct bytes part = fitting_part(whole, room, &width);
    bool is_cut = part.size < whole.size;
    if (is_cut)
        part = fitting_part(whole, room - 1, &width);
    set_style(screen, style);
    buffer_add(&screen->line, part.data, part.size);
    if (is_cut)
        buffer_printf(&screen->line, "…%*s", room - width - 1, "");
    screen->column += is_cut ? room : width;
}

void screen_printf(struct screen *screen, enum style style, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    screen_add(screen, style, buffer_string(&text));
    buffer_free(&text);
}

void screen_highlight(struct screen *screen)
{
    screen->is_highlighted = screen->kind != SCREEN_TEXT;
}

static void send_if_changed(struct screen *screen)
{
    if (screen->is_highlighted)
        screen_printf(screen, STYLE_PLAIN, "%*s", screen_room(screen), "");
    /* On a full line the cursor rests on the last character, which erasing would take away. */
    buffer_add_string(&screen->line, screen_room(screen) > 0 ? "\033[0m\033[K" : "\033[0m");
    struct buffer *shown = vector_at(&screen->shown, (size_t)screen->row);
    if (bytes_equal(buffer_bytes(shown), buffer_bytes(&screen->line)))
        return;
    buffer_printf(&screen->output, "\033[%dH%s", screen->row + 1, buffer_string(&screen->line));
    buffer_clear(shown);
    buffer_add(shown, screen->line.data, screen->line.size);
}

void screen_end_line(struct screen *screen)
{
    if (screen->kind == SCREEN_TEXT)
        buffer_printf(&screen->output, "%s\n", buffer_string(&screen->line));
    else if (screen->row < screen->rows)
        send_if_changed(screen);
    buffer_clear(&screen->line);
    screen->row++;
    screen->column = 0;
    screen->is_highlighted = false;
}

void screen_skip_to(struct screen *screen, int row)
{
    while (screen->row < row)
        screen_end_line(screen);
}
