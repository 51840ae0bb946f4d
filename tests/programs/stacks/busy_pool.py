"""Usage: busy_pool.py COUNT

Named threads that hand a short job on, one to the next, round and round.
"""

import os
import sys
import threading

COUNT = int(sys.argv[1])
turns = [threading.Semaphore(0) for _ in range(COUNT)]


def work():
    for _ in range(100000):
        pass


def serve(index):
    while True:
        turns[index].acquire()
        work()
        turns[(index + 1) % COUNT].release()


for index in range(COUNT):
    thread = threading.Thread(target=serve, args=(index,), name="worker-%d" % index)
    thread.daemon = True
    thread.start()
turns[0].release()
os.write(1, b"ready\n")
sys.stdin.readline()
