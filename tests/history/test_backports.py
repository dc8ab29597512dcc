"""Backports as projects really make them: unnamed, adapted, shipped, and merged back into main."""

import pytest

from relbranch.diff.edits import Edit
from relbranch.diff.hunks import Diff, Text
from tests.history.asking import FIX, cut_release, on_release, picked, status, verdict
from tests.support.landing import backport, merge, open_pull, revert, squash
from tests.support.repos import lines, numbered

FRAGMENT = "Fixed a crash in the parser\nwhen the input was empty.\n"


@pytest.fixture
def lib(world):
    world.start({"f": numbered(), "g": numbered(), "NEWS": "1.0\n"})
    world.write_manifest()
    return world


def merge_release_up(world):
    world.repo.git("merge", "-q", "-s", "ours", "release", "-m", "Merge branch 'release'")


def functions(first="", second=""):
    return "".join(
        f"def {name}(x):\n    open(x)\n    lock(x)\n{guard}    use(x)\n    close(x)\n\n"
        for name, guard in (("write", first), ("read", second))
    )


def test_an_ancestors_id_does_not_vouch_for_the_same_edit_in_another_file(lib):
    """ROCm/xla#967"""
    message = "Quieten the tracer\n\nPiperOrigin-RevId: 700000001"
    lib.repo.commit(message, {"f": numbered(l4="log quietly")})
    cut_release(lib)
    lib.repo.switch("other-release", "main")
    fix = lib.repo.commit(message, {"g": numbered(l4="log quietly")})
    lib.repo.switch("main")
    assert status(lib, fix) == "absent"


@pytest.mark.parametrize("extra", [{}, {"f_test": numbered(8)}])
def test_a_fix_that_a_merges_resolution_lost_is_not_present(lib, extra):
    """mantisbt-plugins/source-integration#183"""
    squash(lib.repo, 7, {"f": numbered(l6="rejected"), **extra})
    lib.on_release("Restyle", {"f": numbered(l7="restyled")})
    lib.repo.switch("release")
    lib.repo.run("merge", "main")
    lib.repo.commit("Merge main", {"f": numbered(l7="restyled")})
    lib.repo.switch("main")
    assert status(lib) == "unknown"


@pytest.mark.parametrize("is_one_commit", [False, True])
def test_a_guard_stays_removed_when_its_neighbour_is_edited_and_one_line_stands_elsewhere(lib, is_one_commit):
    def source(guard, use, early=""):
        return {
            "f.c": f"void a() {{\n  setup();\n{guard}  {use};\n}}\n\nvoid b() {{\n  one();\n{early}  two();\n}}\n"
        }

    lib.repo.commit("Add a file", source("", "use(p)"))
    squash(lib.repo, 7, source("  if (p == NULL) {\n    log_error();\n    return;\n  }\n", "use(p)"))
    cut_release(lib)
    steps = [
        source("", "use(p)"),
        source("", "use(p, 1)"),
        source("", "use(p, 1)", "  if (x)\n    return;\n"),
    ]
    for files in steps[-1:] if is_one_commit else steps:
        lib.on_release("Tidy", files)
    assert status(lib) == ("unknown" if is_one_commit else "reverted")


def test_a_moved_line_that_came_in_a_squash_is_present_after_its_neighbour_is_edited(lib):
    def source(*middle):
        return {"f.c": lines("a", "b", "c", *middle, "x", "y", "z")}

    lib.repo.commit("Add a file", source("unlock();", "", "free(p);", "done();"))
    cut_release(lib)
    squash(lib.repo, 7, source("", "free(p);", "unlock();", "done();"))
    lib.on_release("Release fixes (#900)", {**source("", "free(p);", "unlock();", "done();"), "g": "other\n"})
    lib.on_release("Pass a flag", source("", "free(p);", "unlock();", "done(1);"))
    assert status(lib) == "present"


@pytest.mark.parametrize(
    "path",
    [
        "news/7.rst",
        "changelog/7.bugfix.rst",
        "doc/upcoming_changes/7.new.rst",
        "whatsnew/fragments/7.false_positive",
    ],
)
@pytest.mark.parametrize("with_code", [True, False])
def test_a_news_fragment_that_the_release_collected_does_not_count(lib, path, with_code):
    backport(lib, "-x", squash(lib.repo, 7, {path: FRAGMENT, **({"f": FIX} if with_code else {})}))
    lib.on_release("Release 1.1", {path: None, "NEWS": "1.0\n- no crash on empty input\n"})
    assert status(lib) == "present"


@pytest.mark.parametrize("path", ["news/views.py", "changes/7.sql", "news/404.html", "pending/7.md"])
def test_another_file_that_the_branch_deleted_counts_until_upstream_deletes_it_too(lib, path):
    backport(lib, "-x", squash(lib.repo, 7, {"f": FIX, path: FRAGMENT}))
    lib.on_release("Release 1.1", {path: None})
    assert status(lib) == "unknown"
    lib.repo.commit("Release 2.0", {path: None})
    assert status(lib) == "present"


def test_a_backport_stays_the_branchs_own_after_the_branch_is_merged_into_main(lib, cli):
    """aiohttp's habit. The docs' section is rewritten later, so that picking it again would add it twice."""
    section = numbered() + lines("Middlewares", "They wrap a request.", "They run in order.")
    landed = squash(lib.repo, 7, {"f": FIX, "g": section, "CHANGES/7.rst": FRAGMENT})
    files = {"f": FIX, "g": section, "CHANGES/7.rst": FRAGMENT}
    made = lib.on_release(f"[PR #7/{landed[:8]} backport][release] A fix (#8)", files)
    lib.on_release("Release 1.1", {"CHANGES/7.rst": None, "g": section.replace("wrap a", "wrap each")})
    merge_release_up(lib)

    assert verdict(lib) == f"present: {made[:10]} is a backport of #7"

    lib.repo.git("branch", "older", lib.base)
    lib.write_manifest(7, branch="older")
    assert lib.json("check")["entries"][0]["advice"] == []

    names = ["--repository=fork/lib", "--upstream=acme/lib", "--upstream-branch=main", "--branch=release"]
    started = cli(
        "init", lib.folder / "new.yaml", f"--from={lib.base}..{made}", *names, *lib.options(), "--json"
    )
    assert started.json["entries"] == ["acme/lib#7"]


def test_a_releases_revert_that_is_merged_up_without_effect_is_not_upstreams(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    made = backport(lib, "-x", landed)
    on_release(lib, lambda repo: revert(repo, made, "Revert #7"))
    merge_release_up(lib)
    lib.repo.git("branch", "older", lib.base)
    lib.write_manifest(7, branch="older")
    assert lib.json("check")["entries"][0]["advice"] == []


def test_a_backport_is_followed_through_the_pull_request_that_merged_it(lib):
    squash(lib.repo, 7, {"f": FIX})
    reworded = {"f": FIX.replace("check the bounds first", "see to the limits")}
    (made, _) = open_pull(lib.repo, 8, ("Port", {"f": FIX}), ("Reword", reworded), start="release")
    on_release(lib, lambda repo: merge(repo, 8))
    assert verdict(lib) == f"present: {made[:10]} brought the same content"


@pytest.mark.parametrize(
    "made, named, unnamed",
    [
        (["size = measure(data, List[int])", "check(size, limit)"], "present", "unknown"),
        (["size = measure(", "    data, list[int]", ")", "check(size, limit)"], "present", "present"),
        (["size = measure(data,list[int])", "check(size, limit)"], "present", "present"),
        (["size = measure(data, list[int])"], "unknown", "absent"),
    ],
    ids=["a word", "wrapping", "spaces", "a line left out"],
)
def test_only_a_backport_that_names_its_source_may_reword_what_would_apply(lib, made, named, unnamed):
    landed = squash(lib.repo, 7, {"f": numbered(l10="size = measure(data, list[int])\ncheck(size, limit)")})
    found = []
    for message in (picked(landed), "Port"):
        lib.repo.git("branch", "-f", "release", lib.base)
        lib.on_release(message, {"f": numbered(l10="\n".join(made))})
        found.append(status(lib))
    assert found == [named, unnamed]


@pytest.mark.parametrize(
    "older, made, expected",
    [
        ("flags = old_style(read)", "flags = old_style(read, no_monitor)", "present"),
        ("flags = new_style(read)", "flags = new_style(read, no_monitor, other)", "unknown"),
        ("flags = old_style(read)", "flags = old_style(read)", "unknown"),
    ],
    ids=["where a pick conflicts", "where a pick applies", "left out"],
)
def test_a_commit_that_makes_most_of_a_change_to_the_letter_may_adapt_the_rest(lib, older, made, expected):
    lib.repo.commit("Add flags", {"g": numbered(l5="flags = new_style(read)")})
    lib.on_release("Add flags", {"g": numbered(l5=older)})
    squash(lib.repo, 7, {"f": FIX, "g": numbered(l5="flags = new_style(read, no_monitor)")})
    lib.on_release("Port", {"f": FIX, "g": numbered(l5=made)})
    assert status(lib) == expected


@pytest.mark.parametrize("doubt", ["it is older", "it names another source"])
def test_a_commit_that_may_be_another_revision_is_not_taken_for_an_adaptation(lib, doubt):
    def port(message):
        lib.on_release(message, {"f": FIX, "g": numbered(l5="flags = old_style(read, no_monitor)")})

    lib.repo.commit("Add flags", {"g": numbered(l5="flags = new_style(read)")})
    lib.on_release("Add flags", {"g": numbered(l5="flags = old_style(read)")})
    if doubt == "it is older":
        port("Port")
    squash(lib.repo, 7, {"f": FIX, "g": numbered(l5="flags = new_style(read, no_monitor)")})
    if doubt != "it is older":
        port(f"Port\n\n(cherry picked from commit {'ab' * 20})")
    assert status(lib) == "unknown"


@pytest.mark.parametrize(
    "count, last, expected", [(9, ["cancel()"], "present"), (9, [], "unknown"), (3, ["cancel()"], "unknown")]
)
def test_a_named_backport_may_replace_one_line_in_ten_but_not_drop_it(lib, count, last, expected):
    steps = [f"step_{number}()" for number in range(count)]
    landed = squash(lib.repo, 7, {"f": numbered(l10="\n".join([*steps, "abort(reconnect)"]))})
    lib.on_release(picked(landed), {"f": numbered(l10="\n".join([*steps, *last]))})
    assert status(lib) == expected


@pytest.mark.parametrize("kept, expected", [("g", "unknown"), ("g_test", "reverted")])
def test_a_silent_removal_is_no_revert_while_some_of_the_code_stands(lib, kept, expected):
    backport(lib, "-x", squash(lib.repo, 7, {kept: numbered() + "require 1.13\n", "vendored": numbered(400)}))
    lib.on_release("Go back to the older helper", {"vendored": None})
    assert status(lib) == expected


def test_a_wrapped_line_may_be_indented_otherwise(lib):
    squash(lib.repo, 7, {"f": numbered(l10="kinds = {FIRST, SECOND,\n         THIRD};")})
    lib.on_release("Port", {"f": numbered(l10="kinds = {FIRST, SECOND,\n    THIRD};")})
    assert status(lib) == "present"


@pytest.mark.parametrize("older, expected", [("pass", "present"), ("slots = ('body', 'status')", "unknown")])
def test_a_named_pick_need_not_add_to_a_list_that_the_branch_never_had(lib, older, expected):
    lib.repo.commit("Add slots", {"g": numbered(l5="slots = (\n  'body',\n  'status',\n)")})
    lib.on_release("Another way", {"g": numbered(l5=older)})
    landed = squash(
        lib.repo, 7, {"f": FIX, "g": numbered(l5="slots = (\n  'body',\n  'mode',\n  'status',\n)")}
    )
    lib.on_release(picked(landed), {"f": FIX})
    assert status(lib) == expected


@pytest.mark.parametrize("is_upstreams_too", [True, False])
def test_lines_that_the_branch_moves_to_another_block_count_only_if_upstream_moved_them(
    lib, is_upstreams_too
):
    def source(first, second):
        return {"io.py": functions(first, second)}

    lib.repo.commit("Add a file", source("", ""))
    cut_release(lib)
    backport(lib, "-x", squash(lib.repo, 7, {"f": FIX, **source("    wait_for(x)\n", "")}))
    if is_upstreams_too:
        lib.repo.commit("Wait later", source("", "    wait_for(x)\n"))
    lib.on_release("Port", source("", "    wait_for(x)\n"))
    assert status(lib) == ("present" if is_upstreams_too else "unknown")


def test_a_new_block_that_starts_as_the_old_text_goes_on_is_not_taken_for_that_text():
    def text(source):
        return Text(source.encode().split())

    old, new = text("first one } }"), text("first one } } second two three } }")
    (hunk,) = Diff(old, new, [Edit(3, 3, 3, 8)]).hunks
    assert hunk.place_in(text("first one } } second two other } } third } }")).state == "changed"


def test_a_line_that_is_moved_in_its_block_and_then_rewritten_is_present(lib):
    def rule(*keys):
        return {"BUILD": lines("library(", *(f"    {key}," for key in keys), ")")}

    keys = ["name = 'dnn'", "prefix = 'gpu'", "includes = ['include']", "strip = 'root'", "deps = []"]
    lib.repo.commit("Add a rule", rule(*keys))
    cut_release(lib)
    backport(lib, "-x", squash(lib.repo, 7, rule(keys[0], "linkopts = ['-ldnn']", *keys[1:])))
    lib.on_release("Sort the keys", rule(*keys[:4], "linkopts = ['-ldnn']", keys[4]))
    lib.on_release("Link more", rule(*keys[:4], "linkopts = ['-ldnn', '-lm']", keys[4]))
    assert status(lib) == "present"


def test_a_named_pick_that_landed_in_a_like_block_is_not_present(lib):
    lib.repo.commit("Add a file", {"io.py": functions()})
    cut_release(lib)
    landed = squash(lib.repo, 7, {"io.py": functions(second="    check_bounds(x)\n")})
    lib.on_release(picked(landed), {"io.py": functions(first="    check_bounds(x)\n")})
    assert status(lib) == "unknown"


def test_one_of_two_equal_edits_does_not_stand_for_both(lib):
    lib.repo.commit("Add a file", {"io.py": functions()})
    cut_release(lib)
    landed = squash(lib.repo, 7, {"io.py": functions("    check(x)\n", "    check(x)\n")})
    older = functions("    check(x)\n").replace(
        "read(x):\n    open(x)\n    lock(x)", "read(x):\n    open_locked(x)"
    )
    lib.on_release(picked(landed), {"io.py": older})
    assert status(lib) == "unknown"


def test_a_named_pick_need_not_edit_a_file_that_the_branch_never_had(lib):
    lib.repo.commit("Add a file", {"later": numbered()})
    landed = squash(lib.repo, 7, {"f": FIX, "g": FIX, "later": numbered(l5="edited")})
    lib.on_release(picked(landed), {"f": FIX, "g": FIX})
    assert verdict(lib).startswith("present") and "never had in later" in verdict(lib)


def test_a_file_is_found_under_the_name_that_it_had_when_the_branch_was_cut(lib):
    lib.repo.commit("Rename", {"f": None, "core/f2": numbered()})
    squash(lib.repo, 7, {"core/f2": FIX})
    assert status(lib) == "absent"
    lib.on_release("Port", {"f": FIX})
    assert status(lib) == "present"


def test_a_change_that_restores_what_the_branch_once_had_is_absent(lib):
    lib.on_release("Five", {"f": numbered(l5="limit = 5")})
    lib.on_release("Six", {"f": numbered(l5="limit = 6")})
    lib.repo.commit("Six", {"f": numbered(l5="limit = 6")})
    squash(lib.repo, 7, {"f": numbered(l5="limit = 5")})
    assert status(lib) == "absent"


@pytest.mark.parametrize("glob", ["docs/*.md", "docs", "docs/", "./docs", "*.md"])
def test_ignored_paths_do_not_count(lib, glob):
    landed = squash(lib.repo, 7, {"f": FIX, "docs/threats.md": "a note\n"})
    lib.on_release(picked(landed), {"f": FIX})
    assert status(lib) == "unknown"

    lib.write_manifest(7, ignore=[glob])
    assert lib.json("where", 7)["changes"][0]["branches"]["release"]["status"] == "present"
    assert lib.json("check")["entries"][0]["status"] == "present"


def test_a_change_to_ignored_paths_alone_is_judged_by_them(lib):
    squash(lib.repo, 7, {"docs/threats.md": "a note\n"})
    lib.write_manifest(7, ignore=["docs"])
    assert lib.json("check")["entries"][0]["status"] == "picked"


def test_a_persons_word_names_the_backport_while_the_branch_keeps_it(lib):
    squash(lib.repo, 7, {"f": FIX})
    made = lib.on_release("Quite another way", {"g": numbered(l3="another way")})
    lib.write_manifest({"pr": 7, "backported-as": made[:12]})

    cell = lib.json("where", 7)["changes"][0]["branches"]["release"]
    assert (cell["status"], cell["commit"], cell["statement"]) == (
        "present",
        made,
        f"backported as {made[:12]}",
    )
    assert "the manifest says" in cell["evidence"]
    assert lib.json("check")["entries"][0]["evidence"] == cell["evidence"]

    on_release(lib, lambda repo: revert(repo, made))
    assert lib.json("where", 7)["changes"][0]["branches"]["release"]["status"] == "reverted"
    assert lib.json("check")["entries"][0]["status"] == "picked"


def test_a_stated_backport_that_the_branch_lacks_is_a_warning(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    lib.write_manifest({"pr": 7, "backported-as": landed})
    (entry,) = lib.json("check")["entries"]
    assert entry["status"] == "picked" and "which the branch does not have" in entry["warnings"][0]


def test_where_shows_a_skip_as_the_persons_word_on_their_branch_alone(lib):
    landed = squash(lib.repo, 7, {"f": FIX})
    lib.repo.git("branch", "release-0", lib.base)
    lib.write_manifest({"pr": 7, "skip": "The bug came later."}, 404)

    cells = lib.json("where", landed, "--branches=release*")["changes"][0]["branches"]

    assert {name: (cell["status"], cell["statement"]) for name, cell in cells.items()} == {
        "release": ("absent", "not needed here: The bug came later."),
        "release-0": ("absent", None),
    }
    assert "the manifest says: not needed here" in lib.run("where", 7).text


def test_a_change_that_came_and_went_on_a_merged_branch_is_not_absent(lib):
    """The twin of pytest's 1c5efffd90 on 4.6.x."""
    fragment = {"changelog/7.trivial.rst": "Say what was fixed.\n"}
    squash(lib.repo, 7, fragment)
    lib.repo.switch("side", "release")
    lib.repo.commit("", fragment)
    lib.repo.commit("Prepare the release", dict.fromkeys(fragment))
    lib.repo.switch("release")
    lib.repo.git("merge", "-q", "--no-ff", "side")
    lib.repo.switch("main")
    assert status(lib) == "present"


@pytest.mark.parametrize(
    "words", ["This is PR 1 of 5. Update it.\n\nChange-Id: I1234567", 'Fixes: {} ("Update")']
)
def test_a_commit_is_no_copy_of_one_that_it_only_mentions(lib, words):
    earlier = squash(lib.repo, 1, {"unrelated": "text\n"}, "Update")
    cut_release(lib)
    lib.on_release("Drift", {"f": numbered(l10="the branch has its own line")})
    lib.repo.switch("topic", "main")
    own = lib.repo.commit(f"Guard it\n\n{words.format(earlier[:12])}", {"f": FIX})
    lib.repo.switch("main")
    assert status(lib, own) == "absent"


def test_a_word_of_a_url_is_not_the_title_of_the_pull_request_that_a_message_seems_to_cite(lib):
    """The twin of ROCm/xla a60304d035, which says "PR 1/5". The title of #1 is "pull"."""
    squash(lib.repo, 1, {"f": numbered(l25="an old edit")}, "pull")
    cut_release(lib)
    lib.on_release("Drift", {"f": numbered(l10="the branch has its own line", l25="an old edit")})
    lib.repo.switch("topic", "main")
    message = "Guard it\n\nPR 1/5: https://github.com/acme/lib/pull/9\n\nChange-Id: I1234567"
    own = lib.repo.commit(message, {"f": FIX.replace("line 25", "an old edit")})
    lib.repo.switch("main")
    assert status(lib, own) == "absent"
