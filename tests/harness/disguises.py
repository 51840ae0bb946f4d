"""CPython in forms that are hard to recognise, and the check that pyebpf sees through one."""

import ast
import functools
import json
import os
import shutil
import struct
import time
from pathlib import Path

from .machine import skip, tool
from .processes import program, run, start, wait_until
from .product import BACKENDS, pyebpf, recording

WITNESS = program("discovery/witness.py")
RUN_WITNESS = f"exec(compile(open({str(WITNESS)!r}).read(), 'witness.py', 'exec'))"

SYMBOL = struct.Struct("<IBBHQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SHT_RELA, SHT_DYNSYM = 4, 11
COPY_RELOCATIONS = {5, 1024}  # on x86-64 and arm64


@functools.cache
def settings(python):
    code = "import json, sys, sysconfig; print(json.dumps([sys.prefix, sysconfig.get_config_vars()]))"
    prefix, variables = json.loads(run(python, "-c", code).stdout)
    return variables | {"prefix": prefix}


def environment(python):
    """What a program that embeds this Python needs to run the witness."""
    return {"PYTHONHOME": settings(python)["prefix"], "CODE": RUN_WITNESS}


def shared_library(python):
    found = sorted(Path(settings(python)["LIBDIR"]).glob(f"libpython{python.version}*.so.1.0"))
    return found[0] if found else skip(f"{python} has no shared library")


def static_library(python):
    found = sorted(Path(settings(python)["LIBPL"]).glob(f"libpython{python.version}*.a"))
    return found[0] if found else skip(f"{python} has no static library")


@functools.cache
def symbols(path):
    """As nm reads them."""
    listings = (run(tool("nm"), "--defined-only", *flags, path).stdout for flags in ((), ("-D",)))
    lines = (line.split() for listing in listings for line in listing.splitlines())
    return {words[2]: int(words[0], 16) for words in lines if len(words) == 3}


def image_of(python):
    """The file that holds the interpreter."""
    return python.path if "PyInterpreterState_Head" in symbols(python.path) else shared_library(python)


def sections(data):
    (offset,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    return [SECTION.unpack_from(data, offset + i * SECTION.size) for i in range(count)]


def copied_symbols(data):
    for _, kind, _, _, offset, size, *_ in sections(data):
        if kind == SHT_RELA:
            entries = struct.iter_unpack("<QIIq", data[offset : offset + size])
            yield from (index for _, how, index, _ in entries if how in COPY_RELOCATIONS)


def wipe_names(data):
    """Defined symbols become local and nameless. The loader resolves those without a name."""
    table = sections(data)
    _, _, _, _, offset, size, link, *_ = next(section for section in table if section[1] == SHT_DYNSYM)
    strings = table[link][4]
    copied = set(copied_symbols(data))
    kept, wiped = {}, []
    for index, (name, info, other, home, *rest) in enumerate(
        SYMBOL.iter_unpack(data[offset : offset + size])
    ):
        text = data[strings + name : data.index(0, strings + name)]
        if home == 0 or index in copied:
            kept[strings + name] = text
        else:
            SYMBOL.pack_into(data, offset + index * SYMBOL.size, 0, info & 0xF, other, home, *rest)
            wiped.append((strings + name, bytes(len(text))))
    # A name that stays can be the tail of one that goes.
    for at, text in (*wiped, *kept.items()):
        data[at : at + len(text)] = text


def wipe_section_headers(data):
    (offset,) = struct.unpack_from("<Q", data, 40)
    size = len(sections(data)) * SECTION.size
    data[offset : offset + size] = bytes(size)
    data[40:48], data[60:64] = bytes(8), bytes(4)


def make_nameless(original, path, section_headers=True):
    run(tool("strip"), "--strip-all", "-o", path, original)
    data = bytearray(path.read_bytes())
    wipe_names(data)
    if not section_headers:
        wipe_section_headers(data)
    path.write_bytes(data)
    return path


def compile_c(source, path, *flags):
    run(tool("cc"), "-D_GNU_SOURCE", program(f"discovery/{source}"), "-o", path, *flags)
    return path


def build_host(folder):
    return compile_c("host.c", folder / "host", "-ldl")


def host_steps(original, copy=None):
    """The arguments with which the host loads this library, or a copy of it, and runs the witness."""
    offsets = symbols(original)
    return [
        f"load={copy or original}",
        f"start={offsets['Py_Initialize']}",
        f"run={offsets['PyRun_SimpleString']}",
    ]


def disguised_command(python, host, copy, steps=()):
    """Runs the witness on `copy`, which stands in for the Python's image. `steps` are for the host."""
    if image_of(python) == python.path:
        return [copy, "-S", WITNESS]
    return [host, *steps, *host_steps(image_of(python), copy)]


def start_disguised(python, host, copy, steps=()):
    libraries = {"LD_LIBRARY_PATH": settings(python)["LIBDIR"]}
    return start(*disguised_command(python, host, copy, steps), env=environment(python) | libraries)


def copy_image(python, path):
    return Path(shutil.copy(image_of(python), path))


def runtime_symbol(path):
    """Its link-time address."""
    return symbols(path).get("_PyRuntime") or symbols(path)["interp_head"]


def slide(pid, path):
    """What the loader added to the addresses of this file."""
    with open(path, "rb") as file:
        if struct.unpack("<16xH", file.read(18)) == (2,):  # ET_EXEC
            return 0
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return next(int(line.split("-")[0], 16) for line in lines if line.endswith(os.path.realpath(path)))


def overwrite(pid, address, data):
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(data)


def inspect(*arguments, **options):
    return json.loads(pyebpf("inspect", "--json", *arguments, **options).stdout)


class Witness:
    """What the witness said of itself."""

    def __init__(self, greeting):
        self.pid, self.version, self.frames = ast.literal_eval(greeting)

    def burn(self, seconds=0.05):
        clock = ~self.pid << 3 | 2
        until = time.clock_gettime(clock) + seconds
        wait_until(lambda: time.clock_gettime(clock) > until)

    def check_stacks(self, profile):
        assert profile, "no sample is in the witness's loop"
        for stack in profile:
            *callers, leaf = ((frame.name, os.path.basename(frame.file or ""), frame.line) for frame in stack)
            assert (callers, leaf[:2]) == (self.frames, ("spin", "witness.py"))

    def check(self, method):
        """Inspects it, and records it with each backend. Returns what `inspect` said."""
        found = inspect("-p", self.pid)
        assert (found["method"], found["version"].rstrip("t"), found["started"]) == (
            method,
            self.version,
            True,
        )
        for backend in reversed(BACKENDS):
            with recording("-p", self.pid, "-r", 500, backend=backend) as recorder:
                wait_until(lambda: self.burn() or recorder.snapshot())
                self.check_stacks(recorder.stop())
        return found
