#include "os/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/alloc.h"
#include "os/file.h"
#include "os/posix/posix.h"

static const int handled_signals[] = {SIGTSTP, SIGCONT, SIGWINCH, SIGQUIT, SIGABRT,
                                      SIGSEGV, SIGBUS,  SIGFPE,   SIGILL};

struct terminal {
    struct termios original;
    struct sigaction original_actions[COUNT_OF(handled_signals)];
    volatile sig_atomic_t is_taken;
    volatile sig_atomic_t must_suspend;
    volatile sig_atomic_t was_continued;
    volatile sig_atomic_t was_resized;
};

/* Signal and exit handlers have no other way to find it. */
static struct terminal *volatile open_terminal;

static void write_all(struct bytes text)
{
    for (size_t done = 0; done < text.size;) {
        ssize_t size = write(STDOUT_FILENO, text.data + done, text.size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static bool set_modes(const struct termios *modes)
{
    while (tcsetattr(STDIN_FILENO, TCSANOW, modes) != 0)
        if (errno != EINTR)
            return false;
    return true;
}

static bool take(struct terminal *terminal)
{
    struct termios modes = terminal->original;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    modes.c_iflag &= ~(tcflag_t)IXON; /* Ctrl-S would block a write, and sampling with it */
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    if (!set_modes(&modes))
        return false;
    terminal->is_taken = true;
    write_all(bytes_of_string(TERMINAL_ENTER));
    return true;
}

/* Safe in a signal handler. */
static void give_back(void)
{
    struct terminal *terminal = open_terminal;
    if (!terminal || !terminal->is_taken)
        return;
    terminal->is_taken = false;
    write_all(bytes_of(TERMINAL_LEAVE, sizeof(TERMINAL_LEAVE) - 1));
    set_modes(&terminal->original);
}

static void on_signal(int number)
{
    if (number == SIGTSTP) {
        open_terminal->must_suspend = true;
    } else if (number == SIGCONT) {
        open_terminal->was_continued = true;
    } else if (number == SIGWINCH) {
        open_terminal->was_resized = true;
    } else {
        give_back();
        signal(number, SIG_DFL);
        raise(number);
    }
}

bool terminal_is_present(void)
{
    return isatty(STDIN_FILENO) && file_is_terminal(stdout);
}

struct terminal *terminal_open(struct error *error)
{
    struct terminal *terminal = xcalloc(1, sizeof(*terminal));
    open_terminal = terminal;
    atexit(give_back);
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaction(handled_signals[i], &(struct sigaction){.sa_handler = on_signal},
                  &terminal->original_actions[i]);
    if (tcgetattr(STDIN_FILENO, &terminal->original) != 0 || !take(terminal)) {
        fail(error, ERROR_FAILED, "cannot take over the terminal: %s", strerror(errno));
        error_remedy(error, "Use --plain to print snapshots.");
        terminal_close(terminal);
        return NULL;
    }
    return terminal;
}

void terminal_close(struct terminal *terminal)
{
    if (!terminal)
        return;
    give_back();
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        sigaction(handled_signals[i], &terminal->original_actions[i], NULL);
    open_terminal = NULL;
    free(terminal);
}

struct terminal_size terminal_size(struct terminal *terminal)
{
    (void)terminal;
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        return (struct terminal_size){.columns = 80, .rows = 24};
    return (struct terminal_size){.columns = size.ws_col, .rows = size.ws_row};
}

void terminal_write(struct terminal *terminal, struct bytes text)
{
    (void)terminal;
    write_all(text);
}

bool terminal_read(struct terminal *terminal, struct buffer *typed)
{
    (void)terminal;
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) <= 0)
        return true;
    uint8_t data[1024];
    ssize_t size = read(STDIN_FILENO, data, sizeof(data));
    if (size > 0)
        buffer_add(typed, data, (size_t)size);
    return size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));
}

static void suspend(struct terminal *terminal)
{
    struct sigaction handler;
    give_back();
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &handler);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &handler, NULL);
    terminal->must_suspend = false;
    terminal->was_continued = true;
}

bool terminal_attend(struct terminal *terminal)
{
    if (terminal->must_suspend)
        suspend(terminal);
    bool is_lost = terminal->was_continued || terminal->was_resized;
    if (terminal->was_continued)
        take(terminal);
    terminal->was_continued = false;
    terminal->was_resized = false;
    return is_lost;
}

char *terminal_create_side_file(struct error *error)
{
    char *path = xasprintf("%s/pyebpf-output-XXXXXX", temporary_folder());
    int fd = mkstemp(path);
    if (fd < 0) {
        fail(error, ERROR_FAILED, "cannot create %s for the program's output: %s", path, strerror(errno));
        error_remedy(error, "Point TMPDIR at a writable folder, or use --plain.");
        free(path);
        return NULL;
    }
    close(fd);
    return path;
}
