/* Where the fuzzers' process has its file, and the copy that is its heap. The seeds are linked to match. */
#pragma once

#define LOADED_AT 0x100000000ULL
#define HEAP_AT 0x200000000ULL
