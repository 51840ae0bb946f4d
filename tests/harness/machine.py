"""What this machine has, what can be fetched, and how to say that something is missing."""

import fcntl
import os
import shutil
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("PYEBPF_CACHE") or Path.home() / ".cache" / "pyebpf")


class Unavailable(unittest.SkipTest):
    """pytest reports this as a skip, or under STRICT=1 as a failure."""


def skip(reason):
    raise Unavailable(reason)


def need_root():
    if os.geteuid() != 0:
        skip("needs root")


def need_bpf():
    """Asks the system and not the product, so that a broken backend cannot excuse itself."""
    need_root()
    if not os.path.exists("/sys/kernel/btf/vmlinux"):
        skip("the kernel has no BTF")
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    cap_sys_admin = 21
    if not int(status["CapEff"], 16) >> cap_sys_admin & 1:
        skip("needs CAP_SYS_ADMIN")


def tool(name):
    """The path of an installed program."""
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    return Path(path) if path else skip(f"{name} is not installed")


def cached(name, build):
    """The folder CACHE/name. `build(folder)` creates it once, even if runs overlap or are interrupted."""
    folder = CACHE / name
    unfinished = folder.with_name(folder.name + ".unfinished")
    if folder.exists() and not unfinished.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(folder.with_name(folder.name + ".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if unfinished.exists() or not folder.exists():
            unfinished.touch()
            shutil.rmtree(folder, ignore_errors=True)
            build(folder)
            unfinished.unlink()
    return folder


def conda_env(name, *packages, platform=None):
    """The prefix of an environment with these conda-forge packages (by default, the one called `name`)."""
    packages = packages or (name,)

    def create(prefix):
        if not shutil.which("micromamba"):
            skip(f"{name} is not installed, and there is no micromamba to fetch it")
        command = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *packages]
        command += ["--platform", platform] if platform else []
        environment = {"CONDA_OVERRIDE_OSX": "13.0"} if platform and platform.startswith("osx") else {}
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if result.returncode != 0:
            skip(f"micromamba cannot install {' '.join(packages)}: {result.stderr.strip()}")

    return cached(f"envs/{name}", create)


def conda_tool(name, package=None):
    """The path of a program from conda-forge."""
    return conda_env(package or name) / "bin" / name
