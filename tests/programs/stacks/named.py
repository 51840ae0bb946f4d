"""Spins under a chain of functions with the [name, file name] pairs in its argument, which is JSON."""

import json
import os
import sys


def spin():
    os.write(1, b"ready\n")
    while True:
        pass


def wrap(callee, name, filename):
    if sys.version_info[0] == 2:
        name, filename = "call", filename.encode("utf-8")
    elif not name.isidentifier() and sys.version_info >= (3, 8):
        function = wrap(callee, "call", filename)
        qualified = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
        function.__code__ = function.__code__.replace(co_name=name, **qualified)
        return function
    scope = {"callee": callee}
    eval(compile("def %s(): callee()" % name, filename, "exec"), scope)
    return scope[name]


chain = spin
for pair in reversed(json.loads(sys.argv[1])):
    chain = wrap(chain, *pair)
chain()
