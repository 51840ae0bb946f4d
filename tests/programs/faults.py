"""Usage: faults.py DEPTH. Below that many frames, takes as many page faults as each line of input says."""

import mmap
import os
import sys

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def descend(depth):
    if depth > 1:
        descend(depth - 1)
    while os.write(1, b"ready\n"):
        pages = mmap.mmap(-1, int(os.read(0, 100)) * mmap.PAGESIZE)
        for offset in range(0, len(pages), mmap.PAGESIZE):
            pages[offset] = 1


sys.setrecursionlimit(10000)
descend(int(sys.argv[1]))
