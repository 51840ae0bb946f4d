"""Boots a guest and runs kubernetes_node.py there: a kubelet changes cgroups and sysctls, so never here."""

import json
import shutil
import sys
from pathlib import Path

from harness import cached
from harness.debian import Archive
from harness.guest import Guest
from harness.kubernetes import build_stand_in, image_archive, pod_of


def test_on_a_real_node(tmp_path):
    def unpack(folder):
        Archive("bookworm", "amd64").unpack(["containerd"], folder, ["./usr/bin/*"])

    containerd = cached("containerd", unpack) / "usr/bin"
    build_stand_in(tmp_path)
    shutil.copy(image_archive(), tmp_path)
    for variant in ("sidecar", "sidecar-userspace", "daemonset"):
        (tmp_path / f"{variant}.json").write_text(json.dumps(pod_of(variant, variant)))
    env = {"NODE_FILES": tmp_path, "PATH": f"{containerd}:/usr/sbin:/usr/bin", "TIMEOUT_SCALE": 15}
    tests = (sys.executable, "-m", "pytest", "-sv", Path(__file__).with_name("kubernetes_node.py"))
    assert Guest(memory="6G").run(*tests, env=env, echo=True, timeout=3600).returncode == 0
