"""Bursts of very quick waits for an echoing process, each burst followed by a long one."""

import os
import subprocess
import time

from timed import timed, when_told

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
echo = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def chat():
    for _ in range(3000):
        os.write(echo.stdin.fileno(), b"x")
        os.read(echo.stdout.fileno(), 1)


def nap():
    time.sleep(0.02)


def work():
    for _ in range(25):
        timed(chat)
        timed(nap)


when_told(work)
