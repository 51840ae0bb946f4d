"""Measures one set of CPython's headers by compiling the probes against it."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent

Fields = dict[str, int]


@dataclass(frozen=True)
class Measurement:
    measured: Fields
    published: Fields  # where in _Py_DebugOffsets each is given


def measure(headers: Path, options: Sequence[str] = ()) -> Measurement:
    folders = (headers, headers / "internal", headers / "internal/mimalloc", HERE, HERE.parent.parent)
    command = ["clang", "-O1", "-S", "-emit-llvm", "-w", "-DNDEBUG", *options, *(f"-I{f}" for f in folders)]
    source = '#include "probe_walk.h"\n#include "probe_heap.h"\n'
    command += ["-o", "-", "-x", "c", "-"]
    code = subprocess.run(command, input=source, check=True, stdout=subprocess.PIPE, text=True).stdout
    found: dict[str, Fields] = {"measured": {}, "published": {}}
    for kind, name, value in re.findall(r'asm sideeffect "(\w+) (\S+)", "i[^"]*"\(i32 (\S+)\)', code):
        found[kind][name] = int(value)
    return Measurement(**found)
