"""Five equal phases that repeat every 10 ms of the clock that timers follow.

Five, so that a scheduler that preempts the program every 4 ms leaves it in each equally often.
"""

import os
from time import monotonic_ns

PHASE_NS = 2000000


def first():
    while monotonic_ns() // PHASE_NS % 5 == 0:
        pass


def second():
    while monotonic_ns() // PHASE_NS % 5 == 1:
        pass


def third():
    while monotonic_ns() // PHASE_NS % 5 == 2:
        pass


def fourth():
    while monotonic_ns() // PHASE_NS % 5 == 3:
        pass


def fifth():
    while monotonic_ns() // PHASE_NS % 5 == 4:
        pass


os.write(1, b"ready\n")
while True:
    first()
    second()
    third()
    fourth()
    fifth()
