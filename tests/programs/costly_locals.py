"""Waits below 150 frames. Each holds a set with one item, at the far end of millions of empty places."""

import sys

sparse = set(range(2000000))
for item in range(1999999):
    sparse.discard(item)


def descend(depth, held):
    if depth:
        return descend(depth - 1, held)
    print("ready", flush=True)
    return sys.stdin.readline()


descend(149, sparse)
