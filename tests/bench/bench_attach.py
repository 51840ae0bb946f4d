"""How long it takes to find the runtime: the whole of `pyebpf inspect -p`, with the files in the page cache.

CASES=filled also measures beside a heap whose 10 GiB are all written, which needs that much memory.
"""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from common import ROUNDS, print_table

from harness import disguises as disguise
from harness import find_python, pyebpf, start

HEAP = "fill=10" if "filled" in os.environ.get("CASES", "").split() else "heap=10"
BURDENS = ((), (HEAP,), ("mappings=5000",))


def milliseconds(*arguments, status=0):
    def once():
        before = time.perf_counter()
        pyebpf(*arguments, status=status)
        return time.perf_counter() - before

    return f"{median(once() for _ in range(ROUNDS)) * 1000:.0f} ms"


def attach(method, python, host, library, burden):
    steps = disguise.host_steps(disguise.shared_library(python), library)
    with start(host, *burden, *steps, env=disguise.environment(python)) as target:
        if method == "heap-scan":
            head = disguise.inspect("-p", target.pid)["variables"]["interpreters_head"]
            disguise.overwrite(target.pid, int(head, 16), b"\xa5" * 8)
        assert disguise.inspect("-p", target.pid)["method"] == method
        return milliseconds("inspect", "-p", target.pid)


def dismiss(host, burden):
    with start(host, *burden, "say=ready", "wait") as target:
        return milliseconds("inspect", "-p", target.pid, status=1)


def rows(folder):
    host = disguise.build_host(folder)
    for method, version in (
        ("symbol", "3.12"),
        ("section", "3.12"),
        ("cookie", "3.13"),
        ("data-scan", "3.12"),
        ("data-scan", "2.7"),
        ("heap-scan", "3.8"),
    ):
        python = find_python(version)
        library = disguise.shared_library(python)
        if method not in ("symbol", "heap-scan"):
            library = disguise.make_nameless(library, folder / "nameless", method == "section")
        yield f"{method}, {version}", *(attach(method, python, host, library, burden) for burden in BURDENS)
    yield "not Python", *(dismiss(host, burden) for burden in BURDENS)
    yield "`pyebpf --version`, for comparison", milliseconds("--version"), "", ""


with tempfile.TemporaryDirectory() as temporary:
    heap = f"10 GiB heap, {'written' if HEAP.startswith('fill') else 'untouched'}"
    print_table("Finding the runtime", ("Method", "Plain", heap, "5,000 mappings"), rows(Path(temporary)))
