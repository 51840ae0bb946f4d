"""CPython's headers and the C library's, for any platform, from conda-forge."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import cached, conda_env

RECENT = "3.9.23 3.10.20 3.11.15 3.12.13 3.13.13 3.14.4".split()
# The releases whose pyconfig.h is used, for each platform but x86-64 Linux, which has every release.
PACKAGES = {
    "linux-aarch64": RECENT,
    "win-64": ["3.6.15", "3.7.12", "3.8.20", *RECENT],
    "osx-64": ["3.7.12", "3.8.20", *RECENT],
}


def series(release: str) -> tuple[int, int]:
    major, minor, _ = release.split(".")
    return int(major), int(minor)


def fetch(platform: str, release: str) -> Path:
    """The folder that holds Python.h."""

    def build(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            prefix = Path(scratch) / "prefix"
            command = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p", str(prefix)]
            command += ["--platform", platform, f"python=={release}"]
            subprocess.run(command, env=os.environ | {"CONDA_OVERRIDE_OSX": "13.0"}, check=True)
            shutil.copytree(next(prefix.glob("include/**/Python.h")).parent, folder)

    return Path(cached(f"headers/{platform}-{release}", build))


@dataclass(frozen=True)
class Target:
    triple: str
    platform: str  # as conda names it
    libc: tuple[str, ...]  # among the system headers that zig ships
    flags: tuple[str, ...] = ()

    def configuration(self, release: str) -> Path:
        """Only pyconfig.h differs between platforms. Where a series has no package, the nearest stands in."""
        if self.platform == "linux-64":
            return fetch(self.platform, release) / "pyconfig.h"
        major, minor = series(release)
        wanted = minor if major == 3 else 0
        nearest = min(PACKAGES[self.platform], key=lambda other: abs(series(other)[1] - wanted))
        return fetch(self.platform, nearest) / "pyconfig.h"

    def options(self, release: str) -> list[str]:
        libc = conda_env("zig") / "lib/zig/libc/include"
        options = [f"--target={self.triple}", "-nostdlibinc", *(f"-isystem{libc / f}" for f in self.libc)]
        options += self.flags
        for header in (self.configuration(release), Path(__file__).with_name("configured.h")):
            options += ["-include", str(header)]
        return options


GLIBC = ("generic-glibc", "any-linux-any")
GLIBC_VERSION = ("-D__GLIBC_MINOR__=36",)
MUSL = ("generic-musl", "any-linux-any")

# Each enum abi of layout_table.c, with the targets that must agree on it.
ABIS = {
    "ABI_BASE": [
        Target("x86_64-linux-gnu", "linux-64", ("x86-linux-gnu", "x86-linux-any", *GLIBC), GLIBC_VERSION),
        Target("x86_64-linux-musl", "linux-64", ("x86_64-linux-musl", "x86-linux-any", *MUSL)),
        Target("aarch64-linux-musl", "linux-aarch64", ("aarch64-linux-musl", "aarch64-linux-any", *MUSL)),
    ],
    "ABI_ARM64": [
        Target(
            "aarch64-linux-gnu",
            "linux-aarch64",
            ("aarch64-linux-gnu", "aarch64-linux-any", *GLIBC),
            GLIBC_VERSION,
        ),
    ],
    "ABI_MACOS": [Target("x86_64-apple-macos11", "osx-64", ("any-macos-any",))],
    "ABI_MACOS_ARM64": [Target("arm64-apple-macos11", "osx-64", ("any-macos-any",))],
    # CPython is built with Microsoft's compiler, whose long double is shorter than MinGW's.
    "ABI_WINDOWS": [
        Target("x86_64-w64-mingw32", "win-64", ("any-windows-any",), ("-DMS_WIN64", "-mlong-double-64"))
    ],
}
