#include "os/terminal.h"

#include <stdlib.h>
#include <windows.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/file.h"

struct terminal {
    HANDLE input;
    HANDLE output;
    DWORD original_input_mode;
    DWORD original_output_mode;
    UINT original_code_page;
    uint32_t high_surrogate; /* typed, and waiting for its other half */
    bool was_resized;
};

/* The exit handler has no other way to find it. */
static struct terminal *open_terminal;

static void give_back(void)
{
    struct terminal *terminal = open_terminal;
    if (!terminal)
        return;
    open_terminal = NULL;
    terminal_write(terminal, bytes_of_string(TERMINAL_LEAVE));
    SetConsoleMode(terminal->input, terminal->original_input_mode);
    SetConsoleMode(terminal->output, terminal->original_output_mode);
    SetConsoleOutputCP(terminal->original_code_page);
}

bool terminal_is_present(void)
{
    DWORD mode;
    return GetConsoleMode(GetStdHandle(STD_INPUT_HANDLE), &mode) && file_is_terminal(stdout);
}

struct terminal *terminal_open(struct error *error)
{
    struct terminal console = {
        .input = GetStdHandle(STD_INPUT_HANDLE),
        .output = GetStdHandle(STD_OUTPUT_HANDLE),
        .original_code_page = GetConsoleOutputCP(),
    };
    if (!GetConsoleMode(console.input, &console.original_input_mode) ||
        !GetConsoleMode(console.output, &console.original_output_mode) ||
        !SetConsoleMode(console.output, ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING)) {
        fail(error, ERROR_FAILED, "cannot take over the console: Windows error %lu", GetLastError());
        error_remedy(error, "Use --plain to print snapshots.");
        return NULL;
    }
    SetConsoleMode(console.input, ENABLE_PROCESSED_INPUT | ENABLE_WINDOW_INPUT);
    SetConsoleOutputCP(CP_UTF8);
    open_terminal = xmemdup(&console, sizeof(console));
    atexit(give_back);
    terminal_write(open_terminal, bytes_of_string(TERMINAL_ENTER));
    return open_terminal;
}

void terminal_close(struct terminal *terminal)
{
    give_back();
    free(terminal);
}

struct terminal_size terminal_size(struct terminal *terminal)
{
    CONSOLE_SCREEN_BUFFER_INFO info;
    if (!GetConsoleScreenBufferInfo(terminal->output, &info))
        return (struct terminal_size){.columns = 80, .rows = 24};
    return (struct terminal_size){.columns = info.srWindow.Right - info.srWindow.Left + 1,
                                  .rows = info.srWindow.Bottom - info.srWindow.Top + 1};
}

void terminal_write(struct terminal *terminal, struct bytes text)
{
    DWORD size = 0;
    for (size_t done = 0; done < text.size; done += size)
        if (!WriteFile(terminal->output, text.data + done, (DWORD)(text.size - done), &size, NULL) || !size)
            return;
}

/* What a VT terminal sends for a key that has no character; NULL for any other. */
static const char *sequence_of(WORD key)
{
    static const struct {
        WORD key;
        const char *sequence;
    } keys[] = {
        {VK_UP, "\033[A"},   {VK_DOWN, "\033[B"}, {VK_RIGHT, "\033[C"},  {VK_LEFT, "\033[D"},
        {VK_HOME, "\033[H"}, {VK_END, "\033[F"},  {VK_PRIOR, "\033[5~"}, {VK_NEXT, "\033[6~"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].key == key)
            return keys[i].sequence;
    return NULL;
}

static void add_key(struct terminal *terminal, const KEY_EVENT_RECORD *key, struct buffer *typed)
{
    const char *sequence = sequence_of(key->wVirtualKeyCode);
    uint32_t unit = key->uChar.UnicodeChar;
    if (sequence)
        buffer_add_string(typed, sequence);
    else if (IS_HIGH_SURROGATE(unit))
        terminal->high_surrogate = unit;
    else if (IS_LOW_SURROGATE(unit))
        text_add_character(typed, 0x10000 + ((terminal->high_surrogate & 0x3ff) << 10 | (unit & 0x3ff)));
    else if (unit)
        text_add_character(typed, unit);
}

bool terminal_read(struct terminal *terminal, struct buffer *typed)
{
    INPUT_RECORD events[64];
    DWORD count;
    /* Wine starts to take keys on a peek or a read, but not when they are only counted. */
    if (!PeekConsoleInputW(terminal->input, events, 1, &count))
        return false;
    if (count && !ReadConsoleInputW(terminal->input, events, COUNT_OF(events), &count))
        return false;
    for (DWORD i = 0; i < count; i++) {
        if (events[i].EventType == WINDOW_BUFFER_SIZE_EVENT)
            terminal->was_resized = true;
        else if (events[i].EventType == KEY_EVENT && events[i].Event.KeyEvent.bKeyDown)
            add_key(terminal, &events[i].Event.KeyEvent, typed);
    }
    return true;
}

bool terminal_attend(struct terminal *terminal)
{
    bool was_resized = terminal->was_resized;
    terminal->was_resized = false;
    return was_resized;
}

char *terminal_create_side_file(struct error *error)
{
    wchar_t folder[MAX_PATH + 1], wide_path[MAX_PATH + 1];
    char path[3 * COUNT_OF(wide_path)];
    if (!GetTempPathW(COUNT_OF(folder), folder) || !GetTempFileNameW(folder, L"pye", 0, wide_path) ||
        !WideCharToMultiByte(CP_UTF8, 0, wide_path, -1, path, sizeof(path), NULL, NULL)) {
        fail(error, ERROR_FAILED, "cannot create a file for the program's output: Windows error %lu",
             GetLastError());
        error_remedy(error, "Point TMP at a writable folder, or use --plain.");
        return NULL;
    }
    return xstrdup(path);
}
