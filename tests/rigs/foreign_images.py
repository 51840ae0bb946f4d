"""Real Windows and macOS interpreters, and what LLVM's tools say of their files."""

import functools
import json
import re
from dataclasses import dataclass

from harness import conda_env, pyebpf, run, tool


def foreign_python(platform, version):
    """The prefix of a conda-forge interpreter. Those for macOS never run, so they need no libraries."""
    options = ["--no-deps"] if platform.startswith("osx") else []
    return conda_env(f"{platform}-cpython-{version}", f"python={version}", *options, platform=platform)


def inspect_file(path):
    return json.loads(pyebpf("inspect", "--json", path).stdout)


def objdump(*arguments):
    return run(tool("llvm-objdump"), *arguments).stdout


def section_address(path, name):
    match = re.search(rf"^ *\d+ {name} +\w+ (\w+)", objdump("--section-headers", path), re.MULTILINE)
    return match and int(match[1], 16)


@functools.cache
def macho_symbol(path, name):
    return int(re.search(rf"^(\w+) .* {name}$", objdump("--syms", path), re.MULTILINE)[1], 16)


def pe_export(path, name):
    headers = objdump("--private-headers", path)
    base = re.search(r"^ImageBase\s+(\w+)", headers, re.MULTILINE)[1]
    return int(base, 16) + int(re.search(rf"(0x\w+)\s+{name}$", headers, re.MULTILINE)[1], 16)


@dataclass(frozen=True)
class Segment:
    address: int
    size: int
    file_offset: int
    file_size: int
    protection: str


@functools.cache
def macho_headers(path):
    """The UUID, and the segments that take up memory."""
    headers = objdump("--macho", "--private-headers", path)
    fields = r"vmaddr (\w+)\s+vmsize (\w+)\s+fileoff (\d+)\s+filesize (\d+)\s+maxprot \S+\s+initprot (\S+)"
    segments = [
        Segment(*(int(number, 0) for number in numbers), protection)
        for *numbers, protection in re.findall(fields, headers)
        if protection != "---"
    ]
    return bytes.fromhex(re.search(r"uuid (\S+)", headers)[1].replace("-", "")), segments
