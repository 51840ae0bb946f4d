# -*- coding: utf-8 -*-
"""Brings three threads to rest, each on one line, and prints what Python itself knows of them."""

import json
import os
import sys
import threading
import time

forever = threading.Lock()
forever.acquire()
tids = {}


def note_tid():
    tids[threading.current_thread().ident] = int(os.readlink("/proc/thread-self").rpartition("/")[2])


def wait(account, *rest):
    balance = [account, 2.5, None]
    balance.append(balance)
    forever.acquire()


def spin():
    while True: pass  # fmt: skip  # noqa: E701


def steps(function, arguments):
    yield function(*arguments)


def run(function, *arguments):
    note_tid()
    list(steps(function, arguments))


def frames_from(frame):
    while frame:
        code = frame.f_code
        yield [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
        frame = frame.f_back


def start(name, last_line, function, *arguments):
    thread = threading.Thread(target=run, name=name, args=(function,) + arguments)
    thread.daemon = True
    thread.start()
    while sys._current_frames()[thread.ident].f_lineno != function.__code__.co_firstlineno + last_line:
        time.sleep(0.001)


def greeting():
    frames = sys._current_frames()
    frames[threading.current_thread().ident] = sys._getframe(1)
    threads = {
        thread.name: {
            "id": thread.ident,
            "tid": tids[thread.ident],
            "frames": list(frames_from(frames[thread.ident])),
        }
        for thread in threading.enumerate()
    }
    return ("ready %s\n" % json.dumps(threads)).encode()


note_tid()
start("wärter", 3, wait, "alice", 7)
start("spinner", 1, spin)
os.write(1, greeting()) and os.read(0, 1)
