/* Opening files that an untrusted process has named. */
#pragma once

/* Opens a regular file for reading as if `root` were "/": neither links nor ".." lead out of it. Or -1. */
int rooted_path_open(int root, const char *path);
/* Trades an O_PATH descriptor for one that can be read, if it is that of a regular file. Accepts -1. */
int reopen_if_regular(int handle);
