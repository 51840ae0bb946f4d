"""Usage: brief.py thread|process

Workers that each sleep for 2 ms and end, one after another. Prints the total time that they slept.
"""

import multiprocessing
import sys
import threading
import time

fork = multiprocessing.get_context("fork")
slept = fork.RawValue("d")


def nap():
    start = time.monotonic()
    time.sleep(0.002)
    slept.value += time.monotonic() - start


for _ in range(500):
    worker = (threading.Thread if sys.argv[1] == "thread" else fork.Process)(target=nap)
    worker.start()
    worker.join()
print(slept.value)
