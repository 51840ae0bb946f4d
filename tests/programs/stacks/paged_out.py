"""A forked child that spins under a function whose code object and names are not in memory.

Few test machines have swap, so each page is moved to a file and mapped from there, untouched.
Prints the child's PID, the function's name and the addresses.
"""

import ctypes
import mmap
import os
import tempfile

MAP_FIXED = 0x10
libc = ctypes.CDLL(None)
libc.pwrite.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_long]
libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t] + [ctypes.c_int] * 3 + [ctypes.c_long]


def page_out(address):
    page = address - address % mmap.PAGESIZE
    with tempfile.TemporaryFile() as file:
        descriptor, protection = file.fileno(), mmap.PROT_READ | mmap.PROT_WRITE
        libc.pwrite(descriptor, page, mmap.PAGESIZE, 0)
        libc.mmap(page, mmap.PAGESIZE, protection, mmap.MAP_PRIVATE | MAP_FIXED, descriptor, 0)


def spin():
    for address in addresses:
        page_out(address)
    os.write(1, greeting)
    while True:
        pass


def define(index):
    name = "cold_%04d" % index + "_" * 150
    scope = {"spin": spin}
    eval(compile("def %s(): spin()" % name, name + "_" * 100 + ".py", "exec"), scope)
    return scope[name]


# Its neighbours on those pages are others of its kind, which nothing touches.
functions = [define(index) for index in range(1000)]
code = functions[900].__code__
addresses = [id(code), id(code.co_name), id(code.co_filename)]
if os.fork() == 0:
    greeting = ("ready %d %s %d %d %d\n" % tuple([os.getpid(), code.co_name] + addresses)).encode()
    functions[900]()
os.wait()
