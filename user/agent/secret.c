#include "agent/secret.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/file.h"

#define LONGEST_SECRET 8192

static char *trimmed_line(struct bytes contents)
{
    const char *text = (const char *)text_without_byte_order_mark(contents).data;
    const char *end = (const char *)contents.data + contents.size;
    while (text < end && isspace((unsigned char)*text))
        text++;
    while (text < end && isspace((unsigned char)end[-1]))
        end--;
    for (const char *at = text; at < end; at++)
        if (iscntrl((unsigned char)*at))
            return NULL;
    return text < end ? xmemdup(text, (size_t)(end - text)) : NULL;
}

char *secret_read(const char *path, struct error *error)
{
    FILE *file = file_open_input(path, error);
    if (!file)
        return NULL;
    char text[LONGEST_SECRET + 1];
    size_t size = fread(text, 1, sizeof(text), file);
    fclose(file);
    char *secret = size <= LONGEST_SECRET ? trimmed_line(bytes_of(text, size)) : NULL;
    if (!secret) {
        fail(error, ERROR_FAILED, "%s does not hold a token", path);
        error_remedy(error, "It must be one line of text, of at most %d bytes.", LONGEST_SECRET);
    }
    return secret;
}

bool secret_matches(const char *secret, const char *guess)
{
    size_t size = strlen(secret), guess_size = strlen(guess);
    volatile size_t difference = size ^ guess_size;
    for (size_t i = 0; i < guess_size; i++)
        difference |= (uint8_t)(guess[i] ^ secret[i % size]);
    return difference == 0;
}
