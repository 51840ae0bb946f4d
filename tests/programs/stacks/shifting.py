"""A deep stack in three stretches, each of one function and one length, of which the outer change less often.

The leaf under 40 frames of `a`, 5 of `b` and 1100 of `a` is named `leaf_a40_b5_a1100`.
"""

import os
import random
import sys

LENGTHS = (1, 5, 15, 16, 17, 40, 1100)


def a(path, index):
    path[index](path, index + 1)


def b(path, index):
    path[index](path, index + 1)


def make_leaf(stretches):
    name = "leaf_" + "_".join("%s%d" % (step.__name__, length) for step, length in stretches)
    scope = {}
    exec("def %s(path, index):\n for _ in range(20000): pass" % name, scope)
    return scope[name]


def main():
    stretches = [(a, 1)] * 3
    os.write(1, b"ready\n")
    while True:
        stretches[random.choice((0, 1, 1, 2, 2, 2))] = random.choice((a, b)), random.choice(LENGTHS)
        path = [step for step, length in stretches for _ in range(length)] + [make_leaf(stretches)]
        path[0](path, 1)


sys.setrecursionlimit(10000)
main()
