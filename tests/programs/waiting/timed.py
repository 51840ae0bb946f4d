"""What the programs in this folder share: threads that time their own phases between two marks."""

from __future__ import print_function

import collections
import json
import sys
import threading
import time

clock = getattr(time, "monotonic", time.time)
spent = collections.defaultdict(float)


def timed(phase, *arguments):
    start = clock()
    phase(*arguments)
    spent[phase.__name__] += clock() - start


def spin(seconds):
    end = clock() + seconds
    while clock() < end:
        for _ in range(200):
            pass


def background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=function.__name__)
    thread.daemon = True
    thread.start()
    return thread


def when_told(work):
    """Says "ready", does the work after a line of input, prints the times, and waits for another line."""
    print("ready")
    sys.stdout.flush()
    sys.stdin.readline()
    timed(work)
    print("spent", json.dumps(spent))
    sys.stdout.flush()
    sys.stdin.readline()
