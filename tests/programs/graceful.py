"""On SIGINT or SIGTERM it works a little longer, says which signals came, and exits with status 7."""

import signal
import sys
import time

received = []


def clean_up():
    end = time.process_time() + 0.1
    while time.process_time() < end:
        pass


for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, frame: received.append(number))
print("ready", flush=True)
while not received:
    time.sleep(0.01)
clean_up()
print("got", received)
sys.exit(7)
