"""--all, --cgroup, --container and `ps`, on control groups that are named as container runtimes name them."""

import contextlib
import json
import secrets
import uuid
from pathlib import Path

import pytest

from harness import (
    PYEBPF,
    PidNamespace,
    find_python,
    need_root,
    parse_raw,
    program,
    pyebpf,
    recording,
    run,
    skip,
    start,
    wait_until,
)

POD = str(uuid.uuid4())


def hierarchies():
    """The mount of v2, and one of v1, as far as this machine has them."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    usable = [mount for mount in mounts if mount[2] == "cgroup2" or "pids" in mount[3].split(",")]
    return {"v2" if mount[2] == "cgroup2" else "v1": Path(mount[1]) for mount in usable}


class Groups:
    def __init__(self, mount):
        self.top = mount / f"pyebpf-test-{secrets.token_hex(4)}"
        self.id = secrets.token_hex(32)
        self.twin_id = self.id[:8] + secrets.token_hex(28)
        self.chosen = self.top / f"kubepods-pod{POD.replace('-', '_')}.slice/cri-containerd-{self.id}.scope"
        self.other = self.top / f"docker/{self.twin_id}"
        for folder in (self.chosen / "inner", self.other):
            folder.mkdir(parents=True)

    def remove(self):
        for members in sorted(self.top.rglob("cgroup.procs"), key=lambda path: -len(path.parts)):
            wait_until(lambda members=members: removed(members.parent))


def removed(folder):
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


@pytest.fixture(params=hierarchies() or [None])
def groups(request):
    need_root()
    created = Groups(hierarchies()[request.param]) if request.param else skip("no cgroup is mounted")
    yield created
    created.remove()


def spinner(name, *cgroups, namespace):
    return start(find_python(), program("spin_as.py"), name, *cgroups, namespace=namespace)


def wait_for(recorder, *names):
    wait_until(lambda: all(map(recorder.snapshot().count, names)))


@pytest.mark.kernel
def test_all_sees_its_own_namespace_now_and_later(backend, namespace):
    with (
        PidNamespace() as elsewhere,
        spinner("outside", namespace=elsewhere),
        spinner("early", namespace=namespace),
        recording("--all", backend=backend, namespace=namespace) as recorder,
        spinner("late", namespace=namespace),
    ):
        wait_for(recorder, "early", "late")
        assert "outside" not in recorder.stop().names


@pytest.mark.parametrize("by", ["cgroup", pytest.param("container", marks=pytest.mark.kernel)])
def test_selects_a_group_and_its_descendants(groups, backend, namespace, by):
    def born_in(folder, name):
        script = 'echo 0 > "$0/cgroup.procs" && exec "$@"'
        return start(
            "sh", "-c", script, folder, find_python(), program("spin_as.py"), name, namespace=namespace
        )

    target = groups.chosen if by == "cgroup" else groups.id[:16]
    with (
        spinner("early", groups.chosen, namespace=namespace),
        spinner("early_outside", groups.other, namespace=namespace),
        recording(f"--{by}", target, backend=backend, namespace=namespace) as recorder,
        born_in(groups.other, "late_outside"),
        born_in(groups.chosen / "inner", "late"),
    ):
        wait_for(recorder, "early", "late")
        assert not {"early_outside", "late_outside"} & recorder.stop().names


def test_follows_processes_that_move_in_and_out(groups, namespace):
    """The userspace backend takes seconds over this: see tests/rigs/test_containers.py."""
    with (
        spinner("leaving", groups.chosen, namespace=namespace) as leaving,
        spinner("joining", groups.other, namespace=namespace) as joining,
        recording("--cgroup", groups.chosen, backend="bpf", namespace=namespace) as recorder,
    ):
        wait_for(recorder, "leaving")
        (groups.other / "cgroup.procs").write_text(str(leaving.pid))
        (groups.chosen / "cgroup.procs").write_text(str(joining.pid))
        wait_for(recorder, "joining")
        before = recorder.snapshot()
        wait_until(lambda: recorder.snapshot().count("joining") >= before.count("joining") + 10)
        assert recorder.stop().count("leaving") == before.count("leaving")


@pytest.mark.parametrize("home", ["chosen", "other"])
def test_selects_from_inside_a_cgroup_namespace(groups, backend, namespace, home):
    script = 'echo 0 > "$0/cgroup.procs" && exec unshare --cgroup "$@"'
    folder = groups.chosen / "inner" if home == "chosen" else groups.other
    record = (
        PYEBPF,
        "record",
        "--backend",
        backend,
        "--cgroup",
        groups.chosen,
        "--mode",
        "wall",
        "-d",
        0.3,
        "-f",
        "raw",
        "-o",
        "-",
    )
    with (
        spinner("inside", groups.chosen, namespace=namespace),
        spinner("outside", groups.other, namespace=namespace),
    ):
        names = parse_raw(run("sh", "-c", script, folder, *record, namespace=namespace).stdout).names
    assert "inside" in names
    assert "outside" not in names


def test_ps(groups, python, namespace):
    version = run(python, "-c", "import platform; print(platform.python_version())").stdout.strip()
    with (
        spinner("inside", groups.chosen / "inner", namespace=namespace) as inside,
        start(python, program("spin.py"), "\x1b[2J\nforged", namespace=namespace) as plain,
    ):
        rows = {row["pid"]: row for row in json.loads(pyebpf("ps", "--json", namespace=namespace).stdout)}
        table = pyebpf("ps", namespace=namespace).stdout
        assert rows.keys() == {inside.inner_pid, plain.inner_pid}
        row = rows[inside.inner_pid]
    assert (row["version"], row["container"], row["pod"]) == (version, groups.id[:12], POD)
    assert row["command_line"].endswith(f"inside {groups.chosen}/inner")
    assert table.splitlines()[1].split()[:4] == [str(row["pid"]), version, groups.id[:12], POD]
    assert len(table.splitlines()) == 3
    assert "\x1b" not in table


def test_ps_names_pods_from_the_kubelets_folder(groups, namespace):
    script = f"mount -t tmpfs none /var/log && mkdir -p /var/log/pods/shop_cart-1_{POD}"
    run("sh", "-c", script, namespace=namespace)
    with spinner("inside", groups.chosen, namespace=namespace):
        assert json.loads(pyebpf("ps", "--json", namespace=namespace).stdout)[0]["pod"] == "shop/cart-1"


def test_refusals(groups, namespace, tmp_path):
    def message(*target, status=1):
        return pyebpf("record", *target, "-o", tmp_path / "out", status=status, namespace=namespace).stderr

    ambiguous = message("--container", groups.id[:8])
    assert groups.id in ambiguous
    assert groups.twin_id in ambiguous
    assert "no container" in message("--container", secrets.token_hex(8))
    assert "not a container's id" in message("--container", "web", status=2)
    assert "no control group" in message("--cgroup", groups.top / "missing")
    assert "no control group" in message("--cgroup", tmp_path)
