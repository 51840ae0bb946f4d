/* The hash function of the containers. Fast, and not cryptographic. */
#pragma once

#include "base/bytes.h"

uint64_t hash_bytes(struct bytes data);
