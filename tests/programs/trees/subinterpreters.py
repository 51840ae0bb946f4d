"""Usage: subinterpreters.py SCENE own|shared

Each scene starts at a line of input and never ends. Before 3.8, ENTER_LIBRARY names enter.c, compiled.
"""

import os
import sys
import time

if sys.version_info >= (3, 13):
    import _interpreters as api
elif sys.version_info >= (3, 8):
    import _xxsubinterpreters as api
else:
    api = None

FOLDER = os.path.dirname(os.path.abspath(__file__))
PRELUDE = "import sys; sys.dont_write_bytecode = True; sys.path.insert(0, %r); import subinterpreters as s; "


def create(gil="shared"):
    if sys.version_info >= (3, 13):
        return api.create("isolated" if gil == "own" else "legacy")
    if sys.version_info >= (3, 9):
        return api.create(isolated=gil == "own")
    return api and api.create()


def enter(interpreter, source):
    if api:
        failure = api.run_string(interpreter, source)
    else:
        import ctypes

        failure = ctypes.PyDLL(os.environ["ENTER_LIBRARY"]).run_in_new_interpreter(source.encode())
    assert not failure, failure


def call(text):
    return PRELUDE % FOLDER + "s." + text


def spin():
    while True:
        for _ in range(100000):
            pass
        time.sleep(1e-6)  # up to 3.11, a request for the GIL does not reach other interpreters


def block():
    os.write(1, b"blocked\n")
    time.sleep(3600)


def go_deeper(interpreter):
    enter(interpreter, call("spin()"))


def in_thread(function, *arguments):
    import threading

    threading.Thread(target=function, args=arguments).start()


def entered(gil):
    """One thread in each interpreter."""
    in_thread(visitor, gil)
    spin()


def visitor(gil):
    enter(create(gil), call("spin()"))


def nested(gil):
    """From 3.10 the inner one is the older, so that the order of the list of interpreters misleads."""
    first, second = create(gil), create(gil)
    outer, inner = (second, first) if sys.version_info >= (3, 10) else (first, second)
    enter(outer, call("go_deeper(%s)" % (inner and int(inner))))


def borrowed(gil):
    in_thread(go_deeper, create(gil))
    spin()


def blocked(gil):
    enter(create(gil), call("block()"))


def fleeting(gil):
    """Interpreters that are alike in all but one name, which holds their id, and so reuse every address."""
    for number in range(1, 10000):
        interpreter = create(gil)
        enter(interpreter, "def in_%04d():\n for _ in range(500000): pass\nin_%04d()" % (number, number))
        if api:
            api.destroy(interpreter)


if __name__ == "__main__":
    os.write(1, b"ready\n")
    sys.stdin.readline()
    globals()[sys.argv[1]](sys.argv[2])
