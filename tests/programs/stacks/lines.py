"""Calls `hold` from awkward places, and prints the stacks that Python itself sees there."""

import json
import sys
import threading

SOURCE = """
class Shape(object):
    @property
    def area(self):
        return hold()

    def __enter__(self):
        hold()

    def __exit__(self, *details):
        hold()

def multi_line_call():
    return max(
        1,
        hold(),
        min(2,
            hold(
            )),
    )

def comprehensions():
    [hold()
     for x in [1]
     if hold()]
    list(
        hold() for x in [1])

def gaps():
    hold(){gap}
    hold(){gap}{wide}
    (lambda: hold())()

def backward_jumps():
    count = 0
    while hold() and count < 1:{gap}
        count += hold()

def generator():
    yield hold()
    hold()

def handlers():
    try:
        with Shape() as shape:
            Shape().area
        raise KeyError
    except KeyError:
        hold()
    finally:
        hold()

def tour():
    multi_line_call()
    comprehensions()
    gaps()
    backward_jumps()
    for _ in generator():
        pass
    handlers()
""".format(gap="\n" * 300, wide="\n    x = [" + "hold, " * 200 + "]")

seen = set()
noting = True


def note():
    frame = sys._current_frames()[threading.current_thread().ident].f_back.f_back
    stack = []
    while frame:
        stack.insert(0, (getattr(frame.f_code, "co_qualname", frame.f_code.co_name), frame.f_lineno))
        frame = frame.f_back
    seen.add(tuple(stack))


def hold():
    if noting:
        note()
    for _ in range(5000):
        pass
    return 1


scope = {"hold": hold}
eval(compile(SOURCE, "tour.py", "exec"), scope)
while True:
    scope["tour"]()
    if noting:
        noting = False
        print("ready " + json.dumps(list(seen)))
        sys.stdout.flush()
