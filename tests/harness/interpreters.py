"""Finds a CPython of each supported version. `python3 -m harness` fetches and lists them all."""

import functools
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from .machine import conda_env, skip

VERSIONS = ("2.7", *(f"3.{minor}" for minor in range(6, 16)), "3.13t", "3.14t")
DEFAULT_VERSION = "3.12"

IDENTIFY = """
import platform, sys, sysconfig
threading = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
print("%s %d.%d%s" % (platform.python_implementation(), sys.version_info[0], sys.version_info[1], threading))
print(sys.executable)
"""


def release(version):
    return tuple(int(part) for part in version.rstrip("t").split("."))


@dataclass(frozen=True)
class Python:
    """Stands for its path wherever a command is wanted."""

    version: str
    path: Path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    @property
    def free_threaded(self):
        return self.version.endswith("t")

    def at_least(self, version):
        return release(self.version) >= release(version)


def candidates(version):
    home = Path.home()
    name = f"python{version}"
    for folder, prefixes in (
        (os.environ.get("PYENV_ROOT", home / ".pyenv"), "versions/*"),
        (os.environ.get("UV_PYTHON_INSTALL_DIR", home / ".local/share/uv/python"), "*"),
        (home, "*conda*/envs/*"),
        (home, "*forge*/envs/*"),
    ):
        yield from sorted(Path(folder).glob(f"{prefixes}/bin/{name}"))
    on_path = shutil.which(name)
    if on_path:
        yield on_path
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    yield conda_env(f"python-{version}", package) / "bin" / name


@functools.cache
def find_python(version=DEFAULT_VERSION):
    """From pyenv, uv, conda or PATH, or else fetched. The path is the interpreter's own, never a shim's."""
    for candidate in candidates(version):
        answer = subprocess.run([candidate, "-c", IDENTIFY], capture_output=True, text=True)
        lines = answer.stdout.splitlines()
        if answer.returncode == 0 and lines[0] == f"CPython {version}":
            return Python(version, Path(lines[1]))
    return skip(f"no working Python {version}")


def versions(since=VERSIONS[0], until=None):
    """Both ends are included, and so are their free-threaded builds."""
    return [v for v in VERSIONS if release(since) <= release(v) <= release(until or v)]


def each_version(*chosen, **bounds):
    """Runs a test with `python` set to each chosen version, or else to each of `versions(**bounds)`."""
    return pytest.mark.parametrize("python", chosen or versions(**bounds), indirect=True)
