"""Usage: held.py DEPTH. Spins in C below that many frames, and never runs Python code again."""

import collections
import itertools
import os
import sys


def descend(depth):
    if depth > 1:
        return descend(depth - 1)
    return collections.deque(itertools.chain(map(os.write, [1], [b"ready\n"]), itertools.repeat(0)), 0)


sys.setrecursionlimit(10000)
descend(int(sys.argv[1]))
