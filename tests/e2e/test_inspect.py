"""`pyebpf inspect` on files that are not what they should be."""

import os
import resource
import struct

import pytest

from harness import PYEBPF, pyebpf
from harness import disguises as disguise
from harness.disguises import inspect

GIB = 1 << 30


def frugal():
    """The kernel ends a run that takes more than this."""
    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_DATA, (100 << 20, 100 << 20))


def refusal(path):
    return pyebpf("inspect", path, status=1, preexec_fn=frugal).stderr


def elf(segments, sections=0, section_count=0):
    """Each segment is (flags, offset, size), and is loaded at its offset."""
    header = b"\x7fELF\2\1\1" + bytes(9)
    header += struct.pack(
        "<HHIQQQIHHHHHH", 3, 62, 1, 0, 64, sections, 0, 64, 56, len(segments), 64, section_count, 0
    )
    return header + b"".join(
        struct.pack("<IIQQQQQQ", 1, flags, at, at, at, size, size, 4096) for flags, at, size in segments
    )


@pytest.mark.parametrize(
    ("keep", "message"),
    [(0, "header cannot be read"), (20, "truncated"), (100, "truncated"), (1 << 20, "truncated")],
)
def test_a_truncated_file(python, keep, message, tmp_path):
    copy = disguise.copy_image(python, tmp_path / "cut")
    os.truncate(copy, keep)
    assert f"{copy}: " in refusal(copy)
    assert message in refusal(copy)


def test_damaged_section_headers_cost_nothing(python, tmp_path):
    data = bytearray(disguise.image_of(python).read_bytes())
    (table,) = struct.unpack_from("<Q", data, 40)
    data[table:] = b"\xff" * (len(data) - table)
    (tmp_path / "damaged").write_bytes(data)
    address = inspect(tmp_path / "damaged", preexec_fn=frugal)["runtime_address"]
    assert int(address, 16) == disguise.runtime_symbol(disguise.image_of(python))


@pytest.mark.parametrize(
    "filler", [b"", b"Fatal Python error: ", b"r"], ids=["zeros", "landmarks", "near misses"]
)
def test_an_enormous_file(filler, tmp_path):
    path = tmp_path / "enormous"
    header = elf([(4, 0, 50 * GIB), (6, 50 * GIB, 50 * GIB)], sections=4096)
    # With no count in the ELF header, the first section header gives it.
    first_section = struct.pack("<32xQ24x", GIB)
    path.write_bytes(header.ljust(4096, b"\0") + first_section + filler * ((8 << 20) // (len(filler) or 1)))
    os.truncate(path, 100 * GIB)
    assert "it does not hold CPython" in refusal(path)


def test_other_kinds_of_file(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "script").write_text("#!/bin/sh\n")
    (tmp_path / "32-bit").write_bytes(b"\x7fELF\1\1\1".ljust(100, b"\0"))
    assert "not an ELF, PE or Mach-O file" in refusal(tmp_path / "script")
    assert "not a 64-bit" in refusal(tmp_path / "32-bit")
    for name in ("fifo", "missing", "."):
        assert f"cannot open {tmp_path / name}" in refusal(tmp_path / name)


def test_a_failure_lists_what_was_tried():
    found = inspect(PYEBPF, status=1)
    assert found["error"] == f"{PYEBPF}: it does not hold CPython"
    assert found["tried"][0].startswith(f"{PYEBPF}: not CPython")


def test_a_future_version_is_refused_by_name(tmp_path, python):
    image = disguise.image_of(python)
    data = bytearray(image.read_bytes())
    address = disguise.symbols(image)["Py_Version"]
    at = next(
        offset + address - start
        for _, _, _, start, offset, size, *_ in disguise.sections(data)
        if start and 0 <= address - start < size
    )
    struct.pack_into("<I", data, at, 0x036300F0)
    (tmp_path / "future").write_bytes(data)
    assert "3.99.0" in refusal(tmp_path / "future")


def test_a_path_stays_text(python, tmp_path):
    path = tmp_path / 'a"\x1b[2J\nb'
    path.symlink_to(disguise.image_of(python))
    assert inspect(path)["image"] == str(path)
    assert "\x1b" not in pyebpf("inspect", path).stdout


@pytest.mark.parametrize("arguments", [(), ("a", "b"), ("a", "-p", 1), ("-p", 1, "-p", 2)], ids=str)
def test_wants_one_target(arguments):
    assert "one file or one process" in pyebpf("inspect", *arguments, status=2).stderr
