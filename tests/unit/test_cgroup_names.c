#include "unit.h"

#include "os/linux/cgroup_names.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OTHER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"
#define UID "5f0c3a52-7d1e-4b6a-9c88-0e2f4a6b8d10"
#define SYSTEMD_UID "5f0c3a52_7d1e_4b6a_9c88_0e2f4a6b8d10"

TEST(finds_the_container_and_pod_of_each_runtime)
{
    static const struct {
        const char *path, *container, *pod;
    } cases[] = {
        {"/docker/" ID, ID, ""},
        {"/system.slice/docker-" ID ".scope", ID, ""},
        {"/machine.slice/libpod-" ID ".scope/container", ID, ""},
        {"/libpod_parent/libpod-" ID, ID, ""},
        {"/libpod_parent/" OTHER "/libpod-" ID, ID, ""},
        {"/kubepods/burstable/pod" UID "/" ID, ID, UID},
        {"/kubepods/pod" UID "/crio-" ID, ID, UID},
        {"/kubepods.slice/kubepods-pod" SYSTEMD_UID ".slice/cri-containerd-" ID ".scope", ID, UID},
        {"/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod" SYSTEMD_UID ".slice/crio-" ID
         ".scope",
         ID, UID},
        {"/system.slice/containerd.service/kubepods-pod" SYSTEMD_UID ".slice:cri-containerd:" ID, ID, UID},
        {"/kubepods/pod0123456789abcdef0123456789abcdef/" ID, ID, "0123456789abcdef0123456789abcdef"},
        {"/docker/" OTHER "/kubelet/kubepods/pod" UID "/" ID, ID, UID},
        {"/../" ID, ID, ""},
        {"/machine.slice/libpod-conmon-" ID ".scope", "", ""},
        {"/kubepods/pod" UID "/crio-conmon-" ID, "", UID},
        {"/machine.slice/machine-libpod_pod_" OTHER ".slice", "", ""},
        {"/libpod_parent/" OTHER, "", ""},
        {"/system.slice/var-lib-docker-" ID "-merged.mount", "", ""},
        {"/docker/" ID "0", "", ""},
        {"/user.slice/user-1000.slice/session-2.scope", "", ""},
        {"/", "", ""},
        {"", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char pod[POD_UID_SIZE];
        cgroup_name_pod(cases[i].path, pod);
        assert_string_equal(pod, cases[i].pod);
        if (!bytes_equal(cgroup_name_container(cases[i].path), bytes_of_string(cases[i].container)))
            fail_msg("wrong container for %s\n", cases[i].path);
    }
}

TEST(tells_descendants_inside_and_outside_a_namespace)
{
    static const struct {
        const char *name, *ancestor;
        bool is_within;
    } cases[] = {
        {"/a", "/a", true},         {"/a/b", "/a", true},   {"/ab", "/a", false},
        {"/", "/a", false},         {"/a", "/", true},      {"/../a", "/", false},
        {"/../a", "/..", true},     {"/b", "/../..", true}, {"/../../a", "/..", false},
        {"/../a/b", "/../a", true}, {"/a", "/../a", false}, {"/../../a", "/../a", false},
        {"/..a", "/", true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (cgroup_name_is_within(cases[i].name, cases[i].ancestor) != cases[i].is_within)
            fail_msg("wrong for %s in %s\n", cases[i].name, cases[i].ancestor);
}

RUN_TESTS(cmocka_unit_test(finds_the_container_and_pod_of_each_runtime),
          cmocka_unit_test(tells_descendants_inside_and_outside_a_namespace))
