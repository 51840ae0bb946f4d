"""Compiles a function, runs it and drops it, so that code objects keep sharing an address.

The caller of `work_A`, in `file_B.py`, spinning on line 2 + C, is named `expect_A_B_C`.
With the argument `together` all three change each time, and otherwise only one of them.
With `specialised` each function is first called often enough for 3.11 to give it a version.
"""

import itertools
import os
import random
import sys

CHOICES = 5
# Most live about as long as a stack takes to read from outside, and a few much longer.
LOOPS = [5000] * 19 + [100000]


def define(name, source, filename):
    scope = {"range": range}
    eval(compile(source, filename, "exec"), scope)
    return scope.pop(name)


def make_caller(traits):
    name = "expect_%d_%d_%d" % traits
    return define(name, "def %s(work, loops): work(loops)" % name, "callers.py")


def make_work(traits):
    name = "work_%d" % traits[0]
    source = "def %s(loops):\n%s for _ in range(loops): pass" % (name, "\n" * traits[2])
    return define(name, source, "file_%d.py" % traits[1])


def specialise(work):
    define("repeat", "def repeat(work):\n for _ in range(20): work(0)", "repeat.py")(work)


def main(mode):
    callers = {traits: make_caller(traits) for traits in itertools.product(range(CHOICES), repeat=3)}
    traits = [0, 0, 0]
    os.write(1, b"ready\n")
    while True:
        for index in range(3) if mode == "together" else [random.randrange(3)]:
            traits[index] = (traits[index] + random.randrange(1, CHOICES)) % CHOICES
        work = make_work(tuple(traits))
        if mode == "specialised":
            specialise(work)
        callers[tuple(traits)](work, random.choice(LOOPS))
        del work


main(sys.argv[1])
