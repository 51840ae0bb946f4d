"""Usage: mix.py ROUNDS COMPUTE_SECONDS NAP_SECONDS SLEEPERS"""

import sys
import time

from timed import background, spin, timed, when_told


def compute():
    spin(float(sys.argv[2]))


def nap():
    time.sleep(float(sys.argv[3]))


def sleeper():
    time.sleep(3600)


def work():
    for _ in range(int(sys.argv[1])):
        timed(compute)
        timed(nap)


for _ in range(int(sys.argv[4])):
    background(sleeper)
time.sleep(0.1)
when_told(work)
