"""Boots a guest and runs kubernetes_node.py there: a kubelet changes cgroups and sysctls, so never here.

The kubelet is given static pods, since emulation can be too slow for an API server.
"""

import json
import shutil
import sys
from pathlib import Path

from harness import ROOT, cached
from harness.debian import Archive
from harness.guest import Guest
from harness.kubernetes import STAND_IN, TOKEN, build_stand_in, image_archive, kubernetes_tool, pod_of

CONTAINERD_CONFIG = f'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "{STAND_IN}"\n'


def static_pod(variant, secret_folder):
    """A static pod cannot refer to a Secret."""
    pod = pod_of(variant, variant)
    for volume in pod["spec"]["volumes"]:
        if volume.pop("secret", None):
            volume["hostPath"] = {"path": str(secret_folder)}
    return pod


def test_on_a_real_node(tmp_path):
    def unpack(folder):
        Archive("bookworm", "amd64").unpack(["containerd"], folder, ["./usr/bin/*"])

    build_stand_in(tmp_path)
    shutil.copy(image_archive(), tmp_path)
    (tmp_path / "containerd.toml").write_text(CONTAINERD_CONFIG)
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/token").write_text(TOKEN)
    for variant in ("sidecar", "sidecar-userspace", "daemonset"):
        (tmp_path / f"{variant}.json").write_text(json.dumps(static_pod(variant, tmp_path / "secret")))
    path = f"{cached('containerd', unpack)}/usr/bin:/usr/sbin:/usr/bin"
    env = {"PATH": path, "PYTHONPATH": ROOT / "tests", "TIMEOUT_SCALE": 10}
    node = (Path(__file__).with_name("kubernetes_node.py"), tmp_path, kubernetes_tool("kubelet"), TOKEN)
    guest = Guest(memory="6G", cpus=1)
    assert guest.run(sys.executable, *node, env=env, echo=True, timeout=3600).returncode == 0
