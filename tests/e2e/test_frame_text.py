"""How a frame reads: any name stays text, and the display options choose the rest."""

import json
import re
from xml.etree import ElementTree

import pytest

from harness import each_version, program, pyebpf, sample, start

ALPHABETS = [("größe", "maß.py"), ("функция", "модуль.py"), ("𠀀𠀁", "🐍.py")]
AWKWARD = [
    ("semi;colon", "a;b.py"),
    ("new\nline", "c\nd.py"),
    ("<script>&amp;", "<&>.py"),
    ("esc\x1b[31m", "e\x1b[0m.py"),
    ("byte", "f\udcffg.py"),
]
CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def start_named(python, pairs):
    return start(python, program("stacks/named.py"), json.dumps(pairs))


@each_version("2.7", "3.6", "3.11", "3.12", "3.13t", "3.14t", "3.15")
def test_other_alphabets_are_intact(python, backend):
    with start_named(python, ALPHABETS) as target:
        profile = sample(target.pid, 10, backend=backend)
    expected = tuple((name if python.at_least("3.0") else "call", file, 1) for name, file in ALPHABETS)
    assert {stack[1:-1] for stack in profile} == {expected}


@each_version("3.8", "3.12")
def test_awkward_names_stay_within_their_frame(python, backend):
    with start_named(python, AWKWARD) as target:
        profile = sample(target.pid, 10, backend=backend)
    (frames,) = {stack[1:-1] for stack in profile}
    assert len(frames) == len(AWKWARD)
    for frame, pair in zip(frames, AWKWARD, strict=True):
        assert not CONTROL.search(str(frame))
        for shown, original in zip(frame[:2], pair, strict=True):
            assert re.fullmatch(".+".join(map(re.escape, re.split("[;\n\x1b\udcff]", original))), shown)


def test_names_are_never_markup_in_a_flame_graph(python, backend, tmp_path):
    path = tmp_path / "graph.svg"
    with start_named(python, ALPHABETS + AWKWARD) as target:
        result = pyebpf("record", "--backend", backend, "-p", target.pid, "-d", 0.5, "-r", 1000, "-o", path)
    text = "".join(ElementTree.parse(path).getroot().itertext())
    for name, file in [*ALPHABETS, AWKWARD[0], AWKWARD[2]]:
        assert f"{name} ({file}:1)" in text
    assert not CONTROL.search(result.stderr)


SPIN = program("spin.py")
DEFINITION = SPIN.read_text().splitlines().index("def spin():") + 1


@pytest.mark.parametrize(
    ("flags", "file", "lines"),
    [
        ((), "spin.py", {DEFINITION + 2, DEFINITION + 3}),
        (("--nonblocking",), "spin.py", {DEFINITION + 2, DEFINITION + 3}),
        (("-F",), "spin.py", {DEFINITION}),
        (("--nolineno",), "spin.py", {None}),
        (("--full-filenames", "--function"), str(SPIN), {DEFINITION}),
    ],
)
def test_display_options(python, backend, flags, file, lines):
    with start(python, SPIN) as target:
        profile = sample(target.pid, 10, *flags, backend=backend)
    assert {stack[-1] for stack in profile} <= {("spin", file, line) for line in lines}
