"""The main thread spins and another waits. Prints the stacks that Python itself sees, leaf first.

It ignores Ctrl-C, and ends with status 7 when its input does.
"""

import json
import os
import signal
import sys
import threading


def stack(frame):
    code = frame.f_code
    here = [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno]
    return [here] + (stack(frame.f_back) if frame.f_back else [])


def describe():
    """Each caller stays on the line that is described."""
    threads[threading.current_thread().name] = {"id": threading.get_ident(), "stack": stack(sys._getframe(1))}
    if len(threads) == 2:
        print("ready", json.dumps({"pid": os.getpid(), "threads": threads}), flush=True)
    return True


def wait():
    describe(), waiting.release(), os.read(0, 1), os._exit(7)


def spin():
    while "MainThread" in threads or describe(): pass  # fmt: skip  # noqa: E701


class Café:
    def 処理(self):
        spin()


threads = {}
waiting = threading.Lock()
waiting.acquire()
signal.signal(signal.SIGINT, signal.SIG_IGN)
threading.Thread(target=wait, name="Wärter").start()
waiting.acquire()
Café().処理()
