"""Spins beside a few threads that come and go, and answers each SIGUSR1 with a line."""

import os
import signal
import threading
import time


def churn():
    while True:
        thread = threading.Thread(target=time.sleep, args=(0.001,))
        thread.start()
        thread.join()


def spin():
    os.write(1, b"ready\n")
    while True:
        pass


signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"got it\n"))
threading.Thread(target=churn, daemon=True).start()
spin()
