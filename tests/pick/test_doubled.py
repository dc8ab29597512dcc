"""A change is never applied twice unasked, and lines that merely recur stop nothing."""

import pytest

from tests.support.landing import backport, squash
from tests.support.repos import lines, numbered

pytestmark = pytest.mark.quick


def c_file(**after):
    """Two functions of twelve steps. `close3="x"` puts a line after the third step of `close`."""
    return "".join(
        lines(
            f"void {name}(struct link *link)",
            "{",
            *(
                line
                for step in range(12)
                for line in (f"  {name}_{step}(link);", *filter(None, [after.get(f"{name}{step}")]))
            ),
            "}",
            "",
        )
        for name in ("close", "reset")
    )


def build_file(**extra):
    """Two targets. `a3="x"` puts a dependency after the third of `a`."""
    return "".join(
        lines(
            "cc_library(",
            f'    name = "{name}",',
            "    deps = [",
            *(
                f'        "{label}",'
                for number in range(12)
                for label in (f":{name}{number}", *filter(None, [extra.get(f"{name}{number}")]))
            ),
            "    ],",
            ")",
        )
        for name in "ab"
    )


def python_file(**after):
    return "".join(f"def test_{n}():\n    check({n})\n\n\n" + after.get(f"t{n}", "") for n in range(6))


FREE = "  free(link->buffer);"
CLAIM = "Plug a leak\n\n(cherry picked from commit {})"
MORE = lines(*(f"  audit_{number}(link);" for number in range(5)))


def check(world, make, upstream, branch, *, subject="Plug a leak", code, **entry):
    world.start({"f": make()})
    fix = squash(world.repo, 5, {"f": make(**upstream)})
    world.own = world.on_release(subject.format(fix), {"f": make(**branch)})
    world.write_manifest({"pr": 5, **entry})
    return world.json("check", code=code)


@pytest.mark.parametrize(
    ("make", "upstream", "branch"),
    [
        (c_file, {"close2": FREE}, {"close10": FREE}),
        (c_file, {"close2": MORE + FREE}, {"close10": "  free (link->buffer); /* Or it leaks. */"}),
        (c_file, {"close2": MORE + FREE}, {"close10": f"  if (link->buffer)\n  {FREE}"}),
        (c_file, {"close2": MORE + FREE}, {"close10": "  free(\n      link->buffer);"}),
        (c_file, {"close2": f"{MORE}  free(\n      link->buffer);"}, {"close10": FREE}),
        (c_file, {"close2": MORE + FREE}, {"close11": f"out:\n{FREE}"}),
        (build_file, {"a2": "//log", "b2": "//other", "b8": "//more"}, {"a10": "//log"}),
        (python_file, {"t0": "def test_new():\n    one()\n"}, {"t4": "def test_new():\n    other()\n"}),
    ],
)
def test_a_statement_that_the_branch_added_to_the_same_block_is_a_finding(world, make, upstream, branch):
    checked = check(world, make, upstream, branch, code=1)

    (problem,) = checked["entries"][0]["problems"]
    assert (problem["kind"], problem["path"], problem["commits"]) == ("doubled", "f", [world.own])
    assert f"`backported-as: {world.own[:10]}`" in checked["findings"][0]["hints"][0]


@pytest.mark.parametrize(
    ("make", "upstream", "branch"),
    [
        (c_file, {"close2": MORE + FREE}, {"reset10": FREE}),
        (c_file, {"close11": MORE + FREE}, {"close2": f"  if (failed) {{\n  {FREE}\n    return;\n  }}"}),
        (c_file, {"close2": f"{MORE}  if (error)\n    warn();"}, {"close10": "  if (error)\n    retry();"}),
        (build_file, {"a2": "//log", "a6": "//other", "a8": "//more"}, {"b10": "//log"}),
        (
            python_file,
            {"t0": "@slow\ndef test_a():\n    run()\n"},
            {"t4": "@slow\ndef test_b():\n    run()\n"},
        ),
    ],
)
def test_the_same_line_for_another_purpose_is_none(world, make, upstream, branch):
    assert check(world, make, upstream, branch, code=0)["entries"][0]["status"] == "picked"


def test_the_entry_settles_it(world):
    checked = check(world, c_file, {"close2": FREE}, {"close10": FREE}, code=0, force="Both are needed.")
    assert "free(link->buffer);" in checked["entries"][0]["warnings"][0]

    world.write_manifest({"pr": 5, "backported-as": world.own})
    assert world.json("check")["entries"][0]["status"] == "present"


def test_what_may_be_there_in_other_words_is_not_added(world):
    checked = check(world, c_file, {"close2": FREE}, {"reset10": "  drop(link);"}, subject=CLAIM, code=1)
    assert [(each["kind"], each["line"]) for each in checked["entries"][0]["problems"]] == [("may-double", 6)]


def test_what_may_be_there_is_picked_if_it_only_rewrites_lines(world):
    checked = check(world, numbered, {"l3": "limit = 2"}, {"l20": "other"}, subject=CLAIM, code=0)
    assert "may be there already" in checked["entries"][0]["warnings"][0]


def test_the_rest_of_a_partial_backport_is_picked(world):
    world.start({"f": c_file(), "g": c_file()})
    fix = squash(world.repo, 5, {"f": c_file(close2=FREE), "g": c_file(close2=MORE)})
    world.on_release(f"A fix\n\n(cherry picked from commit {fix})", {"f": c_file(close2=FREE)})
    world.write_manifest(5)
    assert world.json("check")["tree"] == world.repo.tree(fix)


def test_a_line_that_upstream_moved_in_two_commits_is_not_left_twice(world):
    world.start({"f": c_file(close10=FREE)})
    squash(world.repo, 4, {"f": c_file()})
    squash(world.repo, 5, {"f": c_file(close2=MORE + FREE)})
    world.write_manifest(5)
    assert world.json("check", code=1)["entries"][0]["problems"][0]["kind"] == "doubled"
    world.write_manifest(4, 5)
    assert world.json("check")["tree"] == world.repo.tree("main")


def test_a_copy_is_found_in_a_file_that_the_branch_renamed(world):
    world.start({"f": c_file()})
    squash(world.repo, 5, {"f": c_file(close2=MORE + FREE)})
    world.on_release("Move it, and plug a leak", {"f": None, "g": c_file(close10=FREE)})
    world.write_manifest(5)
    assert world.json("check", code=1)["entries"][0]["problems"][0]["path"] == "g"


def test_forcing_one_commit_of_several_does_not_double_another(world):
    world.start({"f": c_file(), "g": c_file()})
    first = world.repo.commit("One", {"f": c_file(close2=FREE)})
    second = world.repo.commit("Two", {"g": c_file(close2=FREE)})
    backport(world, "-x", first)
    world.on_release("Free it later", {"f": c_file(close10=FREE)})
    world.write_manifest({"commit": f"{world.base}..{second}", "force": "Wanted."})

    head = world.json("build")["head"]

    assert [world.clone.show(head, path).count(b"free(") for path in "fg"] == [1, 1]


def test_a_part_that_the_backport_put_into_another_file_is_not_added_again(world):
    world.start({"f": c_file(), "g": c_file(), "h": c_file()})
    fix = squash(world.repo, 5, {"f": c_file(close2=MORE), "g": c_file(close2=f"{MORE}{FREE}")})
    world.on_release(CLAIM.format(fix), {"f": c_file(close2=MORE), "h": c_file(reset2=FREE)})
    world.write_manifest(5)
    assert world.json("check", code=1)["entries"][0]["problems"][0]["path"] == "g"
