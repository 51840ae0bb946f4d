"""The sidecars, the DaemonSet's pod and `kubectl debug` on a kubelet. See test_kubernetes.py.

The node has no pod network, so pods share its own and each agent has a port. The tests run in order.
"""

import gzip
import json
import os
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from harness import TIMEOUT, Process, parse_raw, run
from harness.agent import Client, Receiver
from harness.kubernetes import MANIFESTS, SECRET, STAND_IN, TOKEN, ControlPlane, kubernetes_tool

PODS = "/api/v1/namespaces/default/pods"
NODE_ADDRESS = "10.9.0.1"  # on loopback, since the kubelet will not take 127.0.0.1
CONTAINERD_CONFIG = f'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "{STAND_IN}"\n'
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "address": "127.0.0.1",
    "authentication": {"webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "failSwapOn": False,
    "localStorageCapacityIsolation": False,
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "runtimeRequestTimeout": "10m",
}


def wait_until(condition):
    """Asks seldom: under emulation, polling takes the CPU from what is awaited."""
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(2)


class Node:
    def __init__(self, cluster, files):
        self.cluster, self.files = cluster, files

    def create(self, path, item):
        status, answer = self.cluster.call("POST", path, item)
        assert status == 201, answer

    def launch(self, variant, name, port, **env):
        pod = json.loads((self.files / f"{variant}.json").read_text())
        pod["metadata"]["name"] = name
        pod["spec"] |= {"nodeName": "node", "hostNetwork": True}
        for container in pod["spec"]["containers"]:
            # Emulation is too slow for the limit on CPU and the probes' patience.
            if container["name"] == "pyebpf":
                del container["resources"]["limits"]["cpu"]
                container["startupProbe"] |= {"failureThreshold": 1000, "timeoutSeconds": 60}
                container["livenessProbe"]["timeoutSeconds"] = 60
                container["ports"][0]["containerPort"] = port
                container["env"][0]["value"] = f":{port}"
                container["env"] += [{"name": key, "value": value} for key, value in env.items()]
            else:
                container["resources"]["limits"]["cpu"] = "100m"
        self.create(PODS, pod)
        return Client(port, TOKEN)

    def await_status(self, name, kind, accept):
        """The statuses of the pod's containers, once all are acceptable."""
        deadline = time.monotonic() + 2 * TIMEOUT
        while True:
            status = self.cluster.call("GET", f"{PODS}/{name}")[1]["status"]
            if status.get(kind) and all(map(accept, status[kind])):
                return status[kind]
            has_failed = status["phase"] == "Failed" or any(
                each["restartCount"] for each in status.get(kind, [])
            )
            assert not has_failed and time.monotonic() < deadline, f"{status}\n{self.log(name, '*')}"
            time.sleep(2)

    def await_ready(self, name):
        return self.await_status(name, "containerStatuses", lambda status: status["ready"])

    def log(self, pod, container):
        paths = Path("/var/log/pods").glob(f"default_{pod}_*/{container}/*.log")
        return "\n".join(line.split(" ", 3)[-1] for path in paths for line in path.read_text().splitlines())


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    assert "lowerdir=/lower,upperdir=/memory/upper" in Path("/proc/mounts").read_text(), (
        "this runs only in a guest"
    )
    files, folder = Path(os.environ["NODE_FILES"]), tmp_path_factory.mktemp("node")
    for path in ("/var/lib", "/var/log"):
        run("mount", "-t", "tmpfs", "none", path)
    run("mount", "--make-rshared", "/")
    run("ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo")
    (folder / "containerd.toml").write_text(CONTAINERD_CONFIG)
    (folder / "kubelet.json").write_text(json.dumps(KUBELET_CONFIG))
    with Process("containerd", "--config", folder / "containerd.toml"):
        wait_until(Path("/run/containerd/containerd.sock").exists)
        for archive in ("stand-in.tar", "pyebpf-image.tar"):
            run("ctr", "--namespace", "k8s.io", "images", "import", files / archive)
        print("\nimages imported", flush=True)
        with ControlPlane(folder) as cluster:
            print("control plane ready", flush=True)
            flags = (f"--config={folder}/kubelet.json", f"--kubeconfig={cluster.kubeconfig}")
            names = ("--hostname-override=node", f"--node-ip={NODE_ADDRESS}")
            with Process(kubernetes_tool("kubelet"), *flags, *names) as kubelet:
                wait_until(lambda: "Successfully registered node" in kubelet.stderr or kubelet.popen.poll())
                assert kubelet.popen.poll() is None, f"early end of {kubelet}"
                print("node registered", flush=True)
                started = Node(cluster, files)
                started.create("/api/v1/namespaces/default/secrets", SECRET)
                yield started


def assert_serves(agent, backend):
    wait_until(lambda: agent.profile().count("fibonacci"))
    assert f'backend="{backend}"' in agent.get("/metrics").text
    assert agent.ask("/profile", {}).status == 401


def test_sidecar_says_why_it_falls_back(node):
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("3")
    agent = node.launch("sidecar", "refused", 6061)
    node.await_ready("refused")
    assert_serves(agent, "user")
    assert "perf_event_paranoid" in node.log("refused", "pyebpf")


def test_sidecars(node):
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
    with Receiver() as server:
        with_bpf = node.launch("sidecar", "shop", 6062, PYEBPF_PYROSCOPE=server.url)
        without = node.launch("sidecar-userspace", "plain", 6063)
        for name, agent, backend in (("shop", with_bpf, "bpf"), ("plain", without, "user")):
            node.await_ready(name)
            assert_serves(agent, backend)
            assert agent.metrics()["pyebpf_targets"] == 1
        name = parse_qs(urlsplit(server.next().path).query)["name"]
    assert name == ["example{k8s_namespace_name=default,k8s_pod_name=shop,k8s_node_name=node}"]


def test_daemonset_tells_pods_and_containers_apart(node):
    agent = node.launch("daemonset", "daemon", 6064)
    node.await_ready("daemon")
    assert_serves(agent, "bpf")
    for pod in ("shop", "plain"):
        container = node.await_ready(pod)[0]["containerID"].removeprefix("containerd://")
        wait_until(
            lambda query=f"pod=default/{pod}&container={container}": agent.profile(query).count("fibonacci")
        )
    assert not agent.profile(f"pod=shop&container={container}")
    assert b"default/shop" in gzip.decompress(agent.get("/profile?format=pprof").body)


def test_kubectl_debug(node):
    image = json.loads((node.files / "sidecar.json").read_text())["spec"]["containers"][-1]["image"]
    flags = (
        f"--image={image}",
        "--target=app",
        "--container=profiler",
        "--profile=general",
        f"--custom={MANIFESTS}/debug.yaml",
    )
    record = ("pyebpf", "record", "--all", "--backend", "bpf", "-d", 10, "-f", "raw", "-o", "-")
    node.cluster.kubectl("debug", "plain", *flags, "--", *record)
    node.await_status("plain", "ephemeralContainerStatuses", lambda status: "terminated" in status["state"])
    lines = node.log("plain", "profiler").splitlines()
    assert parse_raw("\n".join(line for line in lines if line.startswith("<module>"))).count("fibonacci"), (
        lines
    )
