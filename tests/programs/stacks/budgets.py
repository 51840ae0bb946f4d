"""Usage: budgets.py SPIN_SECONDS HASH_SECONDS SLEEPERS

When told to, two threads use up that much CPU time, one with the GIL and one without.
Prints what their own clocks then say.
"""

import hashlib
import sys
import threading
import time

used = {}


def spinner(seconds):
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        for _ in range(10000):
            pass
    used[spinner] = time.thread_time() - start


def hasher(seconds):
    start = time.thread_time()
    block = bytes(1 << 23)
    while time.thread_time() - start < seconds:
        hashlib.sha256(block)
    used[hasher] = time.thread_time() - start


def sleeper():
    everyone_started.wait()
    time.sleep(3600)


everyone_started = threading.Barrier(int(sys.argv[3]) + 1)
for _ in range(int(sys.argv[3])):
    threading.Thread(target=sleeper, daemon=True).start()
everyone_started.wait()
print("ready", flush=True)
input()
thread = threading.Thread(target=hasher, args=(float(sys.argv[2]),))
thread.start()
spinner(float(sys.argv[1]))
thread.join()
print("used", used[spinner], used[hasher], flush=True)
input()
