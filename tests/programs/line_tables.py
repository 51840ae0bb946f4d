"""Writes each line table of the standard library, with the lines that Python gives for it.

A table is its first line, its size and the number of ranges; its bytes; and each range as three ints:
start, end and line. Only the library's own tests are left out.
"""

import dis
import marshal
import os
import struct
import sys
import warnings


def load(path):
    """From the cached bytecode where there is some, which is many times faster."""
    if sys.version_info[0] == 2:
        cached, header_size = path + "c", 8
    else:
        import importlib.util

        cached, header_size = importlib.util.cache_from_source(path), 16 if sys.version_info >= (3, 7) else 12
    if os.path.exists(cached):
        with open(cached, "rb") as file:
            return marshal.loads(file.read()[header_size:])
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def modules():
    for folder, subfolders, names in os.walk(os.path.dirname(os.__file__)):
        subfolders[:] = set(subfolders) - {"test", "tests", "idle_test", "site-packages", "dist-packages"}
        for name in names:
            if name.endswith(".py"):
                yield load(os.path.join(folder, name))


def ranges_of(code):
    if hasattr(code, "co_lines"):
        return [(start, end, line or 0) for start, end, line in code.co_lines() if start < end]
    starts = [(start, line) for start, line in dis.findlinestarts(code) if start < len(code.co_code)]
    ends = [start for start, _ in starts[1:]] + [len(code.co_code)]
    return [(start, end, line) for (start, line), end in zip(starts, ends)]


def write(code, out):
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    numbers = [number for entry in ranges_of(code) for number in entry]
    out.write(struct.pack("3i", code.co_firstlineno, len(table), len(numbers) // 3) + table)
    out.write(struct.pack("%di" % len(numbers), *numbers))
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            write(constant, out)


warnings.simplefilter("ignore")
with open(sys.argv[1], "wb") as output:
    for module in modules():
        write(module, output)
