#include "os/windows/win32.h"

#include <stdlib.h>

#include "base/alloc.h"

wchar_t *win32_widen(const char *text)
{
    size_t size = strlen(text); /* no text has more UTF-16 units than UTF-8 bytes */
    wchar_t *wide = xcalloc(size + 1, sizeof(*wide));
    MultiByteToWideChar(CP_UTF8, 0, text, (int)size, wide, (int)size);
    return wide;
}

char *win32_narrow(const wchar_t *text, size_t length)
{
    size_t size = 3 * length;
    char *narrow = xcalloc(size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, text, (int)length, narrow, (int)size, NULL, NULL);
    return narrow;
}

bool win32_fail(const char *action, const char *name, struct error *error)
{
    DWORD code = GetLastError();
    enum error_kind kind = code == ERROR_ACCESS_DENIED ? ERROR_PERMISSION : ERROR_FAILED;
    wchar_t words[256];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                                      FORMAT_MESSAGE_MAX_WIDTH_MASK,
                                  NULL, code, 0, words, COUNT_OF(words), NULL);
    while (length > 0 && wcschr(L". \r\n", words[length - 1]))
        length--;
    if (length == 0)
        return fail(error, kind, "cannot %s %s: Windows error %lu", action, name, code);

    char *reason = win32_narrow(words, length);
    fail(error, kind, "cannot %s %s: %s", action, name, reason);
    free(reason);
    return false;
}
