"""Usage: contention.py hog|stuck [packer]

One thread keeps the GIL, by computing or by sleeping with it, and another keeps asking for it. Two more wait
for other things, and a packer computes without the GIL.
"""

import ctypes
import os
import sys
import threading
import time
import zlib

from timed import background, clock, spin, timed, when_told

stop = []
lock = threading.Lock()
lock.acquire()
block = b"x" * (1 << 26 if "packer" in sys.argv else 0)
# Beside the packer, the others' own turns with the GIL have to stay a small part, under emulation too.
slowness = float(os.environ.get("TIMEOUT_SCALE", "1"))
hog_seconds, victim_nap = (slowness, 0.005 * slowness) if block else (1, 1e-5)


def hog():
    spin(hog_seconds)


def stuck():
    usleep = ctypes.PyDLL(None).usleep
    end = clock() + 1
    while clock() < end:
        usleep(50000)


def victim():
    while not stop:
        time.sleep(victim_nap)


def sleeper():
    time.sleep(3600)


def locked_out():
    lock.acquire()


def packer():
    zlib.compress(block)


def work():
    if "packer" in sys.argv:
        background(packer)
    thread = background(victim)
    timed(globals()[sys.argv[1]])
    stop.append(True)
    thread.join()


background(sleeper)
background(locked_out)
time.sleep(0.1)
when_told(work)
