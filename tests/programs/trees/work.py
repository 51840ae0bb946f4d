"""What the programs in this folder share. As a program: work.py NAME SECONDS [COMMAND TO EXEC...]"""

import os
import sys
import time

cpu_time = getattr(time, "process_time", None) or time.clock

SOURCE = """
def %s(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(2000):
            pass
"""


def burn_as(name, seconds):
    """Uses up CPU time in a function that did not exist before, from a file that is named after it."""
    scope = {"cpu_time": cpu_time}
    exec(compile(SOURCE % name, "<%s>" % name, "exec"), scope)
    scope[name](seconds)


def in_child(function, *arguments):
    pid = os.fork()
    if pid == 0:
        function(*arguments)
        os._exit(0)
    return pid


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def await_word():
    say("ready")
    return sys.stdin.readline()


if __name__ == "__main__":
    burn_as(sys.argv[1], float(sys.argv[2]))
    if sys.argv[3:]:
        os.execvp(sys.argv[3], sys.argv[3:])
