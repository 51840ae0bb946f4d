/* Tokens and passwords. They come from files, never from the command line, and reach no message. */
#pragma once

#include "base/error.h"

/* The file's one line, without a byte-order mark or the white space around it. The caller frees it. */
char *secret_read(const char *path, struct error *error);
/* Takes as long wherever the two differ. */
bool secret_matches(const char *secret, const char *guess);
