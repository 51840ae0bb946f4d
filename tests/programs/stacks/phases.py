"""Four equal phases that repeat every 10 ms of the clock that timers follow."""

import os
from time import monotonic_ns

PHASE_NS = 2500000


def first():
    while monotonic_ns() // PHASE_NS % 4 == 0:
        pass


def second():
    while monotonic_ns() // PHASE_NS % 4 == 1:
        pass


def third():
    while monotonic_ns() // PHASE_NS % 4 == 2:
        pass


def fourth():
    while monotonic_ns() // PHASE_NS % 4 == 3:
        pass


os.write(1, b"ready\n")
while True:
    first()
    second()
    third()
    fourth()
