/* The entry point. It gives `main` what it has on other systems: UTF-8 arguments, streams that pass bytes
 * unchanged, and a console that shows UTF-8. */
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "os/windows/win32.h"

#define STREAM_BUFFER_SIZE 65536

int main(int argc, char **argv);
int wmain(int argc, wchar_t **wide_argv);

int wmain(int argc, wchar_t **wide_argv)
{
    char **argv = xcalloc((size_t)argc + 1, sizeof(*argv));
    for (int i = 0; i < argc; i++)
        argv[i] = win32_narrow(wide_argv[i], wcslen(wide_argv[i]));
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    /* Unbuffered, printf would write a byte at a time, and cut characters apart. So messages are flushed. */
    setvbuf(stdout, NULL, _IOFBF, STREAM_BUFFER_SIZE);
    setvbuf(stderr, NULL, _IOFBF, STREAM_BUFFER_SIZE);

    /* The code page belongs to the console, which outlives pyebpf. */
    UINT code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    int status = main(argc, argv);
    fflush(NULL);
    SetConsoleOutputCP(code_page);

    for (int i = 0; i < argc; i++)
        free(argv[i]);
    free(argv);
    return status;
}
