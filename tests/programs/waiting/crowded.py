"""Computes on one CPU that two other processes want too. It never blocks meanwhile."""

import os
import signal
import time

from timed import spent, spin, when_told

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def start_rival():
    pid = os.fork()
    if pid == 0:
        spin(60)
        os._exit(0)
    return pid


def compute():
    before = time.thread_time()
    spin(1)
    spent["cpu"] = time.thread_time() - before


def work():
    rivals = [start_rival(), start_rival()]
    compute()
    for pid in rivals:
        os.kill(pid, signal.SIGKILL)


when_told(work)
