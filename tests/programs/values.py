"""Waits with many kinds of variables in its frames, after printing Python's own spelling of them."""

import collections
import json
import math
import random
import struct
import sys


class Plain(object):
    def __init__(self, *names):
        for name in names:
            setattr(self, name, name)


class list_(list):
    pass


def containers():
    looped_list, looped_dict = [1], {}
    looped_list.append(looped_list)
    looped_dict["self"] = looped_dict
    pruned_set = set(range(9))
    pruned_dict = dict.fromkeys(range(300))
    pruned_set.discard(3)
    for key in range(297):
        del pruned_dict[key]
    shared = [Plain("a", "b").__dict__, Plain("b", "a").__dict__]
    empty = [(), [], {}, set(), frozenset()]
    nested = {"k": [(1,), (1, 2), {3: frozenset([4])}], 5: {6}}
    return [looped_list, looped_dict, pruned_set, pruned_dict, shared, empty, nested]


def numbers():
    rng = random.Random(1)
    ints = [0, -1, 2**30, -(2**63), 2**64, 10**18, 10**200, -(7**150), True, False, None]
    floats = [0.0, -0.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 123.456, 5e-324, 1e23, float("inf"), float("nan")]
    floats += [math.ldexp(1, power) for power in range(-1070, 1024, 7)]
    floats += [struct.unpack("d", struct.pack("Q", rng.getrandbits(64)))[0] for _ in range(200)]
    return ints + floats + [1j, 1.5 - 2j, complex(-0.0, 1e20)]


def strings():
    escaped = [b"caf\\xe9 \\xa0\\x7f", b"\\u0416\\u2028\\u202e", b"\\U0001f40d", b"\\udcff"]
    texts = ["", "it's", 'say "it\'s"', "tab\t\n\r\\\0\x1b"] + [
        text.decode("unicode_escape") for text in escaped
    ]
    return texts + [b"", b"\xff'\n", bytearray(b"a\0")]


def bounded():
    long_text = "x" * 10**7
    long_list = [0] * 10**6
    deep = [[[[[[[[1]]]]]]]]
    wide = [[[[[0] * 99] * 99] * 99] * 99]
    huge = 1 << 9000
    derived = list_([1])
    point = collections.namedtuple("Point", "x y")(1, 2)
    instance = Plain()
    kind = int
    return wait(long_text, long_list, deep, wide, huge, derived, point, instance, kind)


def wait(*_):
    frame, expected = sys._getframe(2), {}
    while frame.f_back:
        expected[frame.f_code.co_name] = {name: [repr(v), id(v)] for name, v in frame.f_locals.items()}
        frame = frame.f_back
    sys.stdout.write("ready %s\n" % json.dumps(expected))
    sys.stdout.flush()
    sys.stdin.readline()


def signature(first, captured, *rest, **options):
    in_cell = "outer"
    deleted = 1
    del deleted
    captured = captured + 1

    def closure():
        own = (captured, in_cell)
        return bounded() or own

    unbound = closure()
    return first, rest, options, unbound


def main():
    """Compiles a function with a variable for each value."""
    values = containers() + numbers() + strings()
    names = ", ".join("v%d" % index for index in range(len(values)))
    exec("def holder(values):\n %s = values\n del values\n signature(1, 2, 3, k=4)" % names, globals())
    globals()["holder"](values)


main()
