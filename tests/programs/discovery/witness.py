"""Says who it is and how it got here, then spins. Needs only built-in modules, and runs on every version.

It is a script, and also a WSGI application.
"""

import os
import sys


def testimony():
    frames = []
    frame = sys._getframe(1)
    while frame:
        code = frame.f_code
        name = getattr(code, "co_qualname", code.co_name)
        frames.insert(0, (name, os.path.basename(code.co_filename), frame.f_lineno))
        frame = frame.f_back
    return ("ready %r\n" % ((os.getpid(), sys.version.split()[0], frames),)).encode()


def spin(message):
    os.write(1, message)
    while True:
        pass


def inner():
    spin(testimony())


def application(*_):
    inner()


if __name__ == "__main__":
    application()
