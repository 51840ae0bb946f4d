"""Run by test_kubernetes.py in a guest: starts containerd and a kubelet, gives it the pods, and checks them.

The node has no pod network, so the pods share its own, and each agent has another port.
"""

import gzip
import json
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from harness.agent import Client, Receiver

FILES, KUBELET, TOKEN = Path(sys.argv[1]), sys.argv[2], sys.argv[3]
PATIENCE = 1200
NODE_ADDRESS = "10.9.0.1"  # on loopback, since the kubelet will not take 127.0.0.1
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
STATIC_PODS, LOGS = Path("/run/pods"), Path("/var/log")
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
    "readOnlyPort": 10255,
    "resolvConf": "",
    "runtimeRequestTimeout": "10m",
    "staticPodPath": str(STATIC_PODS),
}


def run(*command):
    subprocess.run(command, check=True)


def launch(name, *command):
    with open(LOGS / f"{name}.log", "w") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def wait_until(what, condition):
    """Asks seldom: under emulation, polling takes the CPU from what is awaited."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(3)
    print(f"{time.monotonic():5.0f} s  {what}", flush=True)
    return value


def start_node():
    assert "lowerdir=/lower,upperdir=/memory/upper" in Path("/proc/mounts").read_text(), "only in a guest"
    for path in ("/var/lib", LOGS):
        run("mount", "-t", "tmpfs", "none", path)
    run("mount", "--make-rshared", "/")
    run("/run/busybox", "ip", "address", "add", f"{NODE_ADDRESS}/32", "dev", "lo")
    launch("containerd", "containerd", "--config", FILES / "containerd.toml")
    wait_until("containerd listens", Path("/run/containerd/containerd.sock").exists)
    for archive in ("stand-in.tar", "pyebpf-image.tar"):
        run("ctr", "--connect-timeout", "10m", "--namespace", "k8s.io", "images", "import", FILES / archive)
    STATIC_PODS.mkdir()
    Path("/run/kubelet.json").write_text(json.dumps(KUBELET_CONFIG))
    flags = ("--config=/run/kubelet.json", "--hostname-override=node", f"--node-ip={NODE_ADDRESS}")
    return launch("kubelet", KUBELET, *flags)


def add_pod(variant, name, port, **env):
    """The kubelet will call it NAME-node."""
    pod = json.loads((FILES / f"{variant}.json").read_text())
    pod["metadata"]["name"] = name
    pod["spec"]["hostNetwork"] = True
    *applications, agent = pod["spec"]["containers"]
    for application in applications:
        application["resources"]["limits"]["cpu"] = "30m"
    # Emulation is too slow for the limit on CPU and for the probes' patience.
    del agent["resources"]["limits"]["cpu"]
    for probe in (agent[key] for key in agent if key.endswith("Probe")):
        probe |= {"periodSeconds": 10, "timeoutSeconds": 60, "failureThreshold": 100}
    agent["ports"][0]["containerPort"] = port
    agent["env"][0]["value"] = f":{port}"
    agent["env"] += [{"name": key, "value": value} for key, value in env.items()]
    (STATIC_PODS / f"{name}.json").write_text(json.dumps(pod))
    return Client(port, TOKEN)


def ready_containers(kubelet, name):
    """Their ids, once the probes have passed."""
    assert kubelet.poll() is None, "the kubelet has ended"
    try:
        pods = json.loads(Client(KUBELET_CONFIG["readOnlyPort"]).get("/pods").body)["items"] or []
    except OSError:
        return None
    pods = [pod for pod in pods if pod["metadata"]["name"] == f"{name}-node"]
    statuses = [status for pod in pods for status in pod["status"].get("containerStatuses", [])]
    assert not any(status["restartCount"] for status in statuses), statuses
    return all(status["ready"] for status in statuses) and [status["containerID"] for status in statuses]


def check_serves(kubelet, name, agent, backend):
    """Returns the id of the pod's first container."""
    containers = wait_until(f"{name} is ready", lambda: ready_containers(kubelet, name))
    assert f'backend="{backend}"' in agent.get("/metrics").text
    wait_until(f"{name} serves stacks by the {backend} backend", lambda: agent.profile().count("fibonacci"))
    assert agent.ask("/profile", {}).status == 401
    assert name == "daemon" or agent.metrics()["pyebpf_targets"] == 1
    return containers[0].removeprefix("containerd://")


def check_node(kubelet, server):
    PARANOID.write_text("2")
    shop = add_pod("sidecar", "shop", 6061, PYEBPF_PYROSCOPE=server.url)
    plain = add_pod("sidecar-userspace", "plain", 6062)
    daemon = add_pod("daemonset", "daemon", 6063)
    in_shop, in_plain = (
        check_serves(kubelet, "shop", shop, "bpf"),
        check_serves(kubelet, "plain", plain, "user"),
    )
    check_serves(kubelet, "daemon", daemon, "bpf")

    (name,) = parse_qs(urlsplit(server.next().path).query)["name"]
    assert name == "example{k8s_namespace_name=default,k8s_pod_name=shop-node,k8s_node_name=node}", name
    for query in (f"pod=default/shop-node&container={in_shop}", f"pod=plain-node&container={in_plain}"):
        wait_until(f"daemon serves {query}", lambda query=query: daemon.profile(query).count("fibonacci"))
    assert not daemon.profile(f"pod=shop-node&container={in_plain}")
    assert b"default/shop-node" in gzip.decompress(daemon.get("/profile?format=pprof").body)

    PARANOID.write_text("3")
    check_serves(kubelet, "refused", add_pod("sidecar", "refused", 6064), "user")
    assert "perf_event_paranoid" in next(LOGS.glob("pods/default_refused-node_*/pyebpf/*.log")).read_text()


def main():
    kubelet = start_node()
    try:
        with Receiver() as server:
            check_node(kubelet, server)
    except BaseException:
        run("tail", "--lines=20", *LOGS.rglob("pods/*/*/*.log"), *LOGS.glob("*.log"))
        raise


main()
