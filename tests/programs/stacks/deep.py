"""Spins at the given depth, under `even` and `odd` in turn, in a thread with room for it."""

import os
import sys

try:
    import _thread as thread
except ImportError:
    import thread


def spin():
    os.write(1, b"ready\n")
    while True:
        pass


def even(left):
    return odd(left - 1) if left else spin()


def odd(left):
    return even(left - 1) if left else spin()


def root(depth):
    even(depth - 3)


sys.setrecursionlimit(100000)
thread.stack_size(256 << 20)
thread.start_new_thread(root, (int(sys.argv[1]),))
sys.stdin.readline()
