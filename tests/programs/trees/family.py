"""Usage: family.py SCENE [ARGUMENT...]. Makes processes in many ways."""

import ctypes
import multiprocessing
import os
import subprocess
import sys
import threading
import time

from work import await_word, burn_as, in_child, say

FOREVER = 3600
SYS_CLONE3 = 435
SIGCHLD = 17


def forks(count, seconds):
    await_word()
    for number in range(int(count)):
        pid = in_child(burn_as, "child_%d" % number, float(seconds))
        os.waitpid(pid, 0)
        say("child_%d" % number, pid)


def spawns(seconds, *pythons):
    """Each child lives that long in all, its start included."""
    await_word()
    source = "import work; work.burn_as('child_%d', %s - work.cpu_time())"
    for number, python in enumerate(pythons):
        child = subprocess.Popen([python, "-BSc", source % (number, seconds)], cwd=sys.path[0])
        child.wait()
        say("child_%d" % number, child.pid)


def workers(method):
    context = multiprocessing.get_context(method)
    for number in range(2):
        worker = context.Process(target=burn_as, args=("child_%d" % number, 0.25))
        worker.start()
        worker.join()
        say("child_%d" % number, worker.pid)


def siblings(count):
    """All alive at once, and each busy now and then."""

    def potter(name):
        while True:
            burn_as(name, 0.003)
            time.sleep(0.2)

    for number in range(int(count)):
        in_child(potter, "child_%d" % number)
    await_word()


def strangers():
    """Busy children that are not Python, and a grandchild that is."""
    script = 'i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done; "$@"; true'
    work = os.path.join(sys.path[0], "work.py")
    subprocess.check_call(["sh", "-c", script, "sh", sys.executable, work, "grandchild", "0.25"])


def early_fork():
    """Runs long enough to be noticed, then leaves the work to a child that loads nothing new."""
    burn_as("parent", 0.05)
    in_child(burn_as, "child", FOREVER)
    await_word()


def fork_as(pid):
    wanted = ctypes.c_int(pid)
    arguments = (ctypes.c_uint64 * 10)(0, 0, 0, 0, SIGCHLD, 0, 0, 0, ctypes.addressof(wanted), 1)
    result = ctypes.PyDLL(None).syscall(SYS_CLONE3, arguments, ctypes.c_size_t(ctypes.sizeof(arguments)))
    assert result in (0, pid)
    return result


def one_pid(pid, seconds, *pythons):
    """Children that all have this pid. Each execs its interpreter, unless that is "-"."""
    work = os.path.join(sys.path[0], "work.py")
    for number, python in enumerate(pythons):
        if fork_as(int(pid)) == 0:
            if python != "-":
                os.execv(python, [python, work, "child_%d" % number, seconds])
            burn_as("child_%d" % number, float(seconds))
            os._exit(0)
        os.wait()


def exec_from_thread(*command):
    threading.Thread(target=lambda: await_word() and os.execv(command[0], command)).start()
    burn_as("before", FOREVER)


def main_thread_exits():
    def survive():
        while "State:\tZ" not in open("/proc/%d/status" % os.getpid()).read():
            time.sleep(0.01)
        say("alone")
        burn_as("survivor", FOREVER)

    libc = ctypes.CDLL(None)
    await_word()
    threading.Thread(target=survive).start()
    libc.pthread_exit(None)


def crowds():
    """For each number read, that many children. One in ten execs, and one in a hundred runs a while."""
    while True:
        for number in range(int(await_word())):
            if number % 10 == 0:
                in_child(os.execvp, "true", ["true"])
            elif number % 100 == 1:
                in_child(burn_as, "child", 0.01)
            else:
                in_child(int)
            os.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
