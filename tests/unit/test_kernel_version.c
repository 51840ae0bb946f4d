/* Which kernels the BPF backend keeps away from. */
#include "backend/bpf/kernel_version.h"

#include "unit.h"

static unsigned parsed(const char *release, const char *build, const char *signature)
{
    struct kernel_version version = kernel_version_parse(release, build, signature);
    return version.major * 1000000 + version.minor * 1000 + version.patch;
}

TEST(finds_the_patch_level_where_distributions_keep_it)
{
    assert_int_equal(parsed("6.3.9-arch1-1", "#1 SMP PREEMPT_DYNAMIC", ""), 6003009);
    assert_int_equal(parsed("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", ""), 6001027);
    assert_int_equal(parsed("6.2.0-39-generic", "#40-Ubuntu SMP", "Ubuntu 6.2.0-39.40-generic 6.2.16\n"),
                     6002016);
    assert_int_equal(parsed("6.1.20", "#1 SMP Debian 12.2.40", "built 7.0.99"), 6001020);
    assert_int_equal(parsed("6.12-rc1", "", ""), 6012000);
    assert_int_equal(parsed("", "Debian ", " "), 0);
}

TEST(knows_the_edges_of_the_kernels_that_freeze)
{
    static const struct kernel_version unsafe[] = {{5, 19, 0}, {5, 19, 17}, {6, 0, 19},
                                                   {6, 1, 35}, {6, 2, 16},  {6, 3, 9}};
    static const struct kernel_version safe[] = {{5, 10, 0}, {5, 18, 19}, {6, 1, 36},
                                                 {6, 3, 10}, {6, 4, 0},   {7, 0, 0}};
    for (size_t i = 0; i < COUNT_OF(unsafe); i++)
        assert_true(kernel_version_can_freeze(unsafe[i]));
    for (size_t i = 0; i < COUNT_OF(safe); i++)
        assert_false(kernel_version_can_freeze(safe[i]) || kernel_version_is_too_old(safe[i]));
}

TEST(knows_which_are_too_old)
{
    assert_true(kernel_version_is_too_old((struct kernel_version){5, 9, 16}));
    assert_true(kernel_version_is_too_old((struct kernel_version){4, 19, 300}));
}

RUN_TESTS(cmocka_unit_test(finds_the_patch_level_where_distributions_keep_it),
          cmocka_unit_test(knows_the_edges_of_the_kernels_that_freeze),
          cmocka_unit_test(knows_which_are_too_old))
