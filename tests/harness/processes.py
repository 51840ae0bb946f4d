"""Runs programs with a time limit, and leaves none behind. Arguments may be numbers and paths."""

import contextlib
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from .machine import ROOT, need_root, tool

# How many times slower than an ordinary machine this one is, as under emulation.
SLOWNESS = float(os.environ.get("TIMEOUT_SCALE", "1"))
# Seconds after which something is taken to hang. Never a measure of speed.
TIMEOUT = 60 * SLOWNESS
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT)


def restore_signals():
    """A shell's `&` and nohup ignore these, and so would every program that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def program(name):
    return ROOT / "tests" / "programs" / name


def wait_until(condition, timeout=TIMEOUT):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout:g} s in vain"
        time.sleep(0.01 * SLOWNESS)
    return value


def decode(data):
    return data.decode("utf-8", "surrogateescape")


def child_of(parent):
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == parent:
                return int(stat.parent.name)
    return None


def thread_states(pid):
    """The letters that ps shows. A thread that has just ended has none."""
    states = set()
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            states.add(stat.read_bytes().rpartition(b")")[2].split()[0].decode())
    return states


class Process:
    """A program in a process group of its own, which is killed at the end of a `with` block.

    `env` adds to the environment. Other options are those of subprocess.Popen.
    """

    def __init__(self, *command, env=None, namespace=None, **options):
        self.command = [str(word) for word in (*(namespace.prefix if namespace else ()), *command)]
        self._namespace = namespace
        self._unread = b""
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (lives until close)
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._errors}
        environment = os.environ | {name: str(value) for name, value in (env or {}).items()}
        self.popen = subprocess.Popen(
            self.command, env=environment, start_new_session=True, **streams | options
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __str__(self):
        return f"`{shlex.join(self.command)}`, which wrote on standard error:\n{self.stderr}"

    @property
    def pid(self):
        """As this process sees it."""
        return wait_until(lambda: child_of(self.popen.pid)) if self._namespace else self.popen.pid

    @property
    def inner_pid(self):
        """As the program's own PID namespace sees it."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("NSpid:")[2].splitlines()[0].split()[-1])

    @property
    def stderr(self):
        """All that was written so far."""
        descriptor = self._errors.fileno()
        return decode(os.pread(descriptor, os.fstat(descriptor).st_size, 0))

    def cpu_seconds(self):
        """The clock that clock_getcpuclockid() names."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def _is_asleep(self):
        """Every thread at once. One that is passed over while it sleeps may be woken by the next."""
        before = self.cpu_seconds()
        return not thread_states(self.pid) & {"R", "D"} and self.cpu_seconds() == before

    def wait_until_asleep(self):
        wait_until(self._is_asleep)

    def wait_until_under_way(self):
        """A process can lose its CPU in the very call that says it is ready. The clock lags by a tick."""
        enough = self.cpu_seconds() + 0.015
        wait_until(lambda: self.cpu_seconds() > enough or self._is_asleep())

    def read_line(self, timeout=TIMEOUT):
        while b"\n" not in self._unread:
            assert select.select([self.popen.stdout], [], [], timeout)[0], f"no line came from {self}"
            data = os.read(self.popen.stdout.fileno(), 1 << 16)
            assert data, f"the output ended early from {self}"
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return decode(line).rstrip("\r")

    def expect(self, prefix, timeout=TIMEOUT):
        """Reads up to a line that starts so, and returns the rest of that line."""
        while not (line := self.read_line(timeout)).startswith(prefix):
            pass
        return line.removeprefix(prefix).strip()

    def send(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number):
        os.kill(self.pid, number)

    def finish(self, status=0, *, input=None, text=True, timeout=TIMEOUT):
        """Closes standard input and waits. The exit status must be `status`, unless that is None."""
        try:
            output, _ = self.popen.communicate(input.encode() if isinstance(input, str) else input, timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"no end after {timeout:g} s of {self}") from None
        if -self.popen.returncode in CRASHES and status != self.popen.returncode:
            pytest.fail(f"a crash of {self}")
        assert status in (None, self.popen.returncode), f"status {self.popen.returncode} from {self}"
        output = self._unread + (output or b"")
        return subprocess.CompletedProcess(
            self.command, self.popen.returncode, decode(output) if text else output, self.stderr
        )

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
        for stream in (self.popen.stdin, self.popen.stdout, self._errors):
            if stream:
                with contextlib.suppress(BrokenPipeError):
                    stream.close()


def start(*command, ready="ready", **options):
    """A Process that has printed a line starting with `ready`, and gone on. The rest is its `greeting`."""
    process = Process(*command, **options)
    try:
        process.greeting = process.expect(ready)
        process.wait_until_under_way()
    except BaseException:
        process.close()
        raise
    if SLOWNESS > 1:  # a target that spins would double the time that the rest of the test takes
        os.setpriority(os.PRIO_PGRP, process.popen.pid, 15)
    return process


def run(*command, status=0, input=None, text=True, timeout=TIMEOUT, **options):
    """Runs to the end and returns a subprocess.CompletedProcess. See Process and Process.finish."""
    with Process(*command, **options) as process:
        return process.finish(status, input=input, text=text, timeout=timeout)


class PidNamespace:
    """A new PID namespace with its own /proc. Pass it as `namespace=` to whatever runs a program."""

    def __enter__(self):
        need_root()
        unshare = (tool("unshare"), "--pid", "--fork", "--mount-proc", "--kill-child")
        self._holder = start(*unshare, "bash", "-c", "echo ready; read")
        self.init_pid = child_of(self._holder.pid)
        self.prefix = (tool("nsenter"), f"--target={self.init_pid}", "--pid", "--mount", "--wd=.")
        return self

    def __exit__(self, *_):
        self._holder.close()
