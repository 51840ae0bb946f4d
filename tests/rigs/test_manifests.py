"""Every manifest, before a real API server."""

import json

import pytest

from harness import pyebpf
from harness.kubernetes import MANIFESTS, ControlPlane, pod_of, render

VARIANTS = ("sidecar", "sidecar-userspace", "daemonset")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("cluster")) as started:
        yield started


def apply(cluster, *objects, flags=(), **options):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    return cluster.kubectl(
        "apply", "--validate=strict", "--warnings-as-errors", *flags, "-f", "-", input=text, **options
    )


@pytest.mark.parametrize("variant", VARIANTS)
def test_is_accepted_and_so_is_its_pod(cluster, variant):
    apply(cluster, *render(variant))
    namespace = "pyebpf" if variant == "daemonset" else "default"
    apply(cluster, pod_of(variant, variant), flags=("--dry-run=server", "--namespace", namespace))


def test_kubectl_debug_adds_the_agent_with_its_rights(cluster):
    apply(cluster, pod_of("sidecar-userspace", "running"))
    flags = ("--target=app", "--container=profiler", "--image=pyebpf", "--profile=general")
    cluster.kubectl("debug", "running", *flags, f"--custom={MANIFESTS}/debug.yaml", "--", "pyebpf", "agent")
    (added,) = cluster.call("/api/v1/namespaces/default/pods/running")[1]["spec"]["ephemeralContainers"]
    assert added["targetContainerName"] == "app"
    assert added["securityContext"]["capabilities"] == {
        "drop": ["ALL"],
        "add": ["BPF", "PERFMON", "SYS_PTRACE"],
    }


def test_the_server_does_check(cluster):
    (deployment,) = render("sidecar")
    deployment["spec"]["template"]["spec"]["shareProcessNamespaces"] = True
    assert "unknown field" in apply(cluster, deployment, status=1).stderr


@pytest.mark.parametrize("variant", VARIANTS)
def test_asks_for_little_and_matches_this_version(variant):
    pod = pod_of(variant, variant)["spec"]
    agent = pod["containers"][-1]
    rights = agent["securityContext"]
    assert agent["image"].endswith(":" + pyebpf("--version").stdout.split()[1])
    assert pod.get("hostPID", False) == (variant == "daemonset")
    assert rights["readOnlyRootFilesystem"]
    assert "privileged" not in rights
    needed = ["SYS_PTRACE"] if variant == "sidecar-userspace" else ["BPF", "PERFMON", "SYS_PTRACE"]
    assert rights["capabilities"] == {"drop": ["ALL"], "add": needed}
