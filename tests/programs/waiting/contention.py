"""Usage: contention.py hog|stuck [hasher]

One thread keeps the GIL, by computing or by sleeping with it, and another keeps asking for it. Two more wait
for other things, and a hasher computes without the GIL.
"""

import ctypes
import hashlib
import sys
import threading
import time

from timed import background, clock, spin, timed, when_told

stop = []
lock = threading.Lock()
lock.acquire()
block = b"x" * (1 << 28 if "hasher" in sys.argv else 0)


def hog():
    spin(1)


def stuck():
    usleep = ctypes.PyDLL(None).usleep
    end = clock() + 1
    while clock() < end:
        usleep(50000)


def victim():
    while not stop:
        time.sleep(1e-5)


def sleeper():
    time.sleep(3600)


def locked_out():
    lock.acquire()


def hasher():
    hashlib.sha256().update(block)


def work():
    if "hasher" in sys.argv:
        background(hasher)
    thread = background(victim)
    timed(globals()[sys.argv[1]])
    stop.append(True)
    thread.join()


background(sleeper)
background(locked_out)
time.sleep(0.1)
when_told(work)
