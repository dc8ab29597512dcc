from tests.pick.names.support import added, assert_names, case, edited

LIBRARY = edited("lib/BUILD", 'a(name = "old")\n<1>\n', ("", 'a(name = "new")\nproto(name = "api")'))
MACROS = edited("lib/defs.bzl", "def old(): pass\n<1>\n", ("", "def fresh(): pass"))


def test_labels_files_and_loads_that_the_branch_lacks_are_found(world):
    uses = 'load("//lib:defs.bzl", "old", "fresh")\n'
    uses += 'rule(srcs = ["a.cc"], deps = ["//lib:new", "//lib:api_cc", "//more"])'
    user = edited("app/BUILD", "<1><gap><2>\n", ("", 'load("@tools//:a.bzl", "rule")'), ("", uses))
    others = added("app/a.cc", "\n"), added("more/BUILD.bazel", 'a(name = "more")\n')
    assert_names(
        world,
        [
            case(
                LIBRARY,
                MACROS,
                user,
                *others,
                lacks=["fresh", "rule", "a.cc", "//lib:new", "//lib:api_cc", "//more"],
            )
        ],
    )


def test_a_target_that_is_removed_and_still_used_is_found(world):
    library = edited("lib/BUILD", "<2>\n", second=('a(name = "gone")', ""))
    user = edited("app/BUILD", "a(deps = [<1>])\n", ('"//lib:gone"', ""))
    assert_names(world, [case(library, user, lacks=["//lib:gone"])])


def test_outside_labels_and_native_rules_are_left_alone(world):
    uses = 'cc_test(deps = ["@absl//lib:new", "//lib:old", "//lib:old_hdrs"])  # "//lib:new"'
    user = edited("app/BUILD", "<1><gap><2>\n", ("", 'load("@rules_cc//:a.bzl", "cc_test")'), ("", uses))
    assert_names(world, [case(LIBRARY, user)])
