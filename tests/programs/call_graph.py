"""A small call graph for `top` to show: two thirds of the time in `heavy`, one third in `light`.

Ends with status 7 once a file named `stop` exists.
"""

import os
import threading


def burn(count):
    total = 0
    for number in range(count):
        total += number * number  # the hot line


def heavy():
    burn(20000)


def light(depth=5):
    return light(depth - 1) if depth else burn(10000)


def 計算():
    heavy()
    light()


threading.Thread(target=threading.Event().wait, name="sleeper").start()
print("ready \x1b[31m", flush=True)
while not os.path.exists("stop"):
    計算()
os._exit(7)
