"""`pin --refresh-patches` rebases each patch from the old pin to the new one."""

import random

import pytest

from relbranch.git.store.merges import Merger
from relbranch.pins.model import Patcher
from relbranch.pins.patches.patchers import apply_patch
from relbranch.pins.patches.rebase import rebase_patches
from relbranch.pins.patches.sources import Sources
from relbranch.pins.patches.verdicts import check_patches
from tests.pins.consumers import HTTP, add_consumer, files_in, three_files, with_patches
from tests.pins.patch_cases import (
    APPEND,
    BLOCK,
    EDIT,
    GAP,
    GNU,
    NEW,
    OLD,
    RENAME,
    TWO_HUNKS,
    commit_of,
    diff,
    listing,
    mail,
)
from tests.support.repos import lines, numbered

BAZEL = Patcher("bazel")
DRIFTED, BOTH = numbered(l13="drift"), numbered(l13="drift", l15="changed")
MODE = "diff --git a/f b/f\nold mode 100644\nnew mode 100755\n"
ADDED = lines("int added() {", "  first();", "  second();", "}")
EDIT_OF_G = diff(OLD, NEW, "g")


def rebased(store, old, new, patches, patcher=BAZEL):
    """Gives None for a patch that stays as it is."""
    listed, consumer = listing(patches, patcher)
    results = rebase_patches(Merger(store), (commit_of(store, old), commit_of(store, new)), listed, consumer)
    return [results.get(patch.path) for patch in listed.patches]


def checked(store, old, new, patch, patcher=BAZEL, refresh=False):
    pins = commit_of(store, old), commit_of(store, new)
    (result,) = check_patches(Merger(store), *pins, *listing([patch], patcher), refresh=refresh)
    return result


def crlf(text):
    return text.replace("\n", "\r\n")


# The old pin's file, the new pin's, the patch, and what it becomes.
REWRITES = {
    "it still applies": (OLD, GAP + OLD, EDIT, ...),
    "the context drifted": (OLD, DRIFTED, mail(EDIT), mail(diff(DRIFTED, BOTH))),
    "one hunk landed": (OLD, numbered(l5="five"), TWO_HUNKS, diff(OLD, numbered(l25="twenty-five"))),
    "all of it landed": (OLD, NEW, mail(EDIT), None),
    "it landed, and so did a change of the next line": (OLD, numbered(l15="changed", l16="x"), EDIT, None),
    "an append that Bazel would double": (OLD, OLD + "end\nmore\n", APPEND, None),
    "a like block that Bazel would change": (
        BLOCK + GAP + BLOCK,
        BLOCK.replace("a", "A") + GAP + BLOCK,
        diff(BLOCK + GAP + BLOCK, BLOCK.replace("old", "new") + GAP + BLOCK),
        diff(BLOCK.replace("a", "A"), BLOCK.replace("a", "A").replace("old", "new")),
    ),
    "the sources have CRLF": (crlf(OLD), crlf(DRIFTED), EDIT, diff(DRIFTED, BOTH)),
    "the patch has CRLF": (OLD, DRIFTED, crlf(EDIT), crlf(diff(DRIFTED, BOTH))),
    "a marker that Bazel cannot read": ("a\nb", "a\nb", diff("a\nb", "a\nc"), diff("a\nb\n", "a\nc\n")),
    "another file's part stays": (OLD, NEW, EDIT + EDIT_OF_G, EDIT_OF_G),
    "a part that was redone by hand stays": (OLD, DRIFTED, diff(DRIFTED, BOTH) + diff(None, "x\n", "x"), ...),
    "the mode is still to change": (OLD, NEW, MODE + diff(OLD, NEW, git=False), MODE),
    "a binary change is not lost": (
        OLD,
        NEW,
        EDIT + "diff --git a/g b/g\nBinary files a/g and b/g differ\n",
        "diff --git a/g b/g\nBinary files a/g and b/g differ\n",
    ),
    "the patch renames the file": (
        OLD,
        DRIFTED,
        RENAME.replace("g", "h") + diff(OLD, NEW, git=False).replace("b/f", "b/h"),
        RENAME.replace("g", "h") + diff(DRIFTED, BOTH, git=False).replace("b/f", "b/h"),
    ),
    "a new file landed": (None, OLD, diff(None, OLD), None),
    "a deletion landed": (OLD, None, diff(OLD, None), None),
    "its header says to keep it": (
        OLD,
        NEW,
        "Do not delete it, even if empty.\n" + EDIT,
        "Do not delete it, even if empty.\n",
    ),
}


def tree(content):
    return {"g": OLD} | ({} if content is None else {"f": content})


@pytest.mark.parametrize("name", REWRITES)
def test_a_patch_is_rewritten(store, name):
    old, new, patch, expected = REWRITES[name]
    (result,) = rebased(store, tree(old), tree(new), [patch])
    if expected is ...:
        assert result is None
    else:
        assert not result.conflicts and (result.content and result.content.decode()) == expected


def blocks(first, second):
    return BLOCK.replace("old", first) + GAP + BLOCK.replace("old", second)


@pytest.mark.parametrize("refresh", [False, True])
def test_the_patchs_result_in_a_like_block_does_not_make_it_already_applied(store, refresh):
    old = blocks("old", "new")
    patch = diff(old, blocks("new", "new"))
    result = checked(store, {"f": old}, {"f": blocks("another fix", "new")}, patch, refresh=refresh)
    assert (result.status, result.is_redundant, result.file) == ("fails", False, "f") and result.conflicts


@pytest.mark.parametrize("patcher", [BAZEL, GNU, Patcher("git-am")], ids=str)
def test_a_patcher_that_goes_for_a_like_block_misapplies(store, patcher):
    old = GAP.upper() + blocks("old", "old") + GAP.title()
    patch, new = mail(diff(old, old.replace("old", "new", 1))), {"f": old.replace("\na\n", "\nA\n", 1)}
    if patcher is GNU:
        new = {"f": old.replace("old", "new", 1)}

    result = checked(store, {"f": old}, new, patch, patcher)

    assert (result.status, result.file, result.can_be_refreshed) == ("misapplies", "f", True)
    assert not checked(store, {"f": old}, new, patch, patcher, refresh=True).status.startswith(
        ("mis", "fails")
    )


def test_a_series_that_renames_a_file_and_then_edits_it_still_applies(store):
    patch = mail(RENAME) + mail(EDIT_OF_G)
    assert checked(store, {"f": OLD}, {"f": numbered(l1="drift")}, patch).status == "applies"


@pytest.mark.parametrize(
    ("new", "patch", "hunk", "words"),
    [
        (numbered(l25="theirs"), TWO_HUNKS, "@@ -22,7 +22,7 @@", "changed the same lines"),
        (None, EDIT, None, "no longer have this file"),
        (NEW, diff(OLD, None), None, "deletes this file"),
        (
            ADDED + DRIFTED,
            diff(OLD, numbered(l15="line 15\n" + ADDED[:-1])),
            "@@ -13,6 +13,10 @@",
            "another place",
        ),
    ],
)
def test_a_conflict_is_named(store, new, patch, hunk, words):
    (result,) = rebased(store, tree(OLD), tree(new), [patch])
    (conflict,) = result.conflicts
    assert (conflict.file, conflict.hunk, result.content) == ("f", hunk, patch.encode())
    assert words in conflict.reason


@pytest.mark.parametrize("patcher", [BAZEL, GNU], ids=str)
def test_a_list_follows_a_renamed_file(store, patcher):
    again = numbered(l13="drift", l15="again")
    patches = [EDIT, diff(NEW, numbered(l15="again"))]
    results = rebased(store, {"f": OLD}, {"d/moved": DRIFTED}, patches, patcher)
    assert [each.content.decode() for each in results] == [
        diff(DRIFTED, BOTH, "d/moved"),
        diff(BOTH, again, "d/moved"),
    ]


def test_no_change_is_lost_or_made_twice(store):
    """Every edit is at a line of its own, so the right result is known without a merge."""
    outcomes = set()
    for seed in range(60):
        chance = random.Random(seed)
        edits = {
            f"l{number}": chance.choice(
                [f"edit {number}", f"line {number}\nmore {number}", f"}}\nline {number}"]
            )
            for number in chance.sample(range(1, 31), 7)
        }
        ours, theirs = (dict(chance.sample(sorted(edits.items()), chance.randint(1, 5))) for _ in range(2))
        new = {"f": numbered(**theirs)}
        (result,) = rebased(store, {"f": OLD}, new, [diff(OLD, numbered(**ours))])
        content = result.content if result else diff(OLD, numbered(**ours)).encode()
        outcomes.add("conflict" if result and result.conflicts else content is None)
        if not (result and result.conflicts):
            after, mistakes = apply_patch(Sources(store, commit_of(store, new)), content or b"", BAZEL)
            assert (after.read("f").decode(), mistakes) == (numbered(**ours | theirs), []), seed
    assert outcomes == {"conflict", True, False}


def refresh(world, commit, *arguments, code=0):
    return world.json(
        "pin", "--commit", commit, "--sha256", "2b" * 32, "--refresh-patches", *arguments, code=code
    )


def test_the_patches_and_the_pin_are_committed_together(world):
    world.start({"f": OLD, "g": OLD})
    new = world.on_release("Drift", {"f": DRIFTED, "g": BOTH})
    app = add_consumer(world, with_patches(world.base, a=mail(EDIT), b=EDIT_OF_G))
    stale, landed = world.json("check", code=1)["consumers"][0]["patches"]
    assert (stale["status"], stale["refreshable"], landed["status"]) == ("fails", True, "already-applied")

    (result,) = refresh(world, new, "--consumer-repo", app)["consumers"]
    assert [(each["refreshed"], each["dropped"]) for each in result["patches"]] == [
        (True, False),
        (False, True),
    ]
    assert "\n- line 13\n+ drift\n" in result["patches"][0]["diff"]
    app.switch(result["branch"])
    expected = three_files(new, slug="fork/lib", patches=["a.patch"])
    assert files_in(app.path) == expected | {"third_party/lib/a.patch": mail(diff(DRIFTED, BOTH))}
    assert refresh(world, new, "--in-place", app)["consumers"][0]["files"] == []


def test_one_conflict_leaves_everything_unwritten(world):
    world.start({"f": OLD, "g": OLD})
    new = world.on_release("Drift", {"f": DRIFTED, "g": numbered(l15="theirs")})
    app = add_consumer(world, with_patches(world.base, a=EDIT, b=EDIT_OF_G))
    (conflict,) = refresh(world, new, "--in-place", app, code=1)["consumers"][0]["patches"][1]["conflicts"]
    assert (conflict["file"], conflict["hunk"]) == ("g", "@@ -12,7 +12,7 @@")
    assert not app.git("status", "--porcelain")


def test_deleting_the_hunk_in_conflict_lets_the_rest_through_and_a_reverted_hunk_stays(world):
    world.start({"f": OLD})
    world.on_release("Take both", {"f": numbered(l5="five", l25="twenty-five")})
    new = world.on_release("Reword one, revert the other", {"f": numbered(l5="FIVE", l23="x")})
    app = add_consumer(world, with_patches(world.base, a=TWO_HUNKS))
    refresh(world, new, "--in-place", app, code=1)
    app.write({"third_party/lib/a.patch": diff(OLD, numbered(l25="twenty-five"))})
    refresh(world, new, "--in-place", app)
    expected = diff(numbered(l23="x"), numbered(l23="x", l25="twenty-five"))
    assert files_in(app.path)["third_party/lib/a.patch"] == expected


def test_a_patch_that_its_list_says_to_keep_is_emptied(world):
    world.start({"f": OLD})
    new = world.on_release("Fix", {"f": NEW})
    files = with_patches(world.base, a=EDIT)
    rule = files["third_party/lib/workspace.bzl"].replace(
        'a.patch",', "a.patch\",  # Generated, don't remove."
    )
    app = add_consumer(world, files | {"third_party/lib/workspace.bzl": rule})
    refresh(world, new, "--in-place", app)
    after = files_in(app.path)
    assert (after["third_party/lib/a.patch"], after["third_party/lib/workspace.bzl"]) == (
        "",
        rule.replace("acme", "fork"),
    )


def test_a_patch_that_another_dependency_lists_is_not_rewritten_or_deleted(world):
    world.start({"f": OLD})
    drift, fix = world.on_release("Drift", {"f": DRIFTED}), world.on_release("Fix", {"f": BOTH})
    files = with_patches(world.base, a=EDIT)
    other = 'http_archive(name = "old", url = "https://example.com/old.tgz", patches = ["//third_party/lib:a.patch"])\n'
    app = add_consumer(world, files | {"WORKSPACE": HTTP + files["WORKSPACE"] + other})
    assert "old applies it too" in refresh(world, drift, "--in-place", app, code=1)["error"]["message"]
    refresh(world, fix, "--in-place", app)
    assert files_in(app.path)["third_party/lib/a.patch"] == EDIT


def test_a_patch_whose_place_has_another_fix_is_not_dropped(world):
    world.start({"f": blocks("old", "new")})
    new = world.on_release("Another fix", {"f": blocks("another fix", "new")})
    app = add_consumer(world, with_patches(world.base, a=diff(blocks("old", "new"), blocks("new", "new"))))
    (result,) = refresh(world, new, "--drop-applied", "--in-place", app, code=1)["consumers"]
    assert (result["patches"][0]["dropped"], result["patches"][0]["since"]) == (False, new)
    assert not app.git("status", "--porcelain")


def test_an_old_pin_that_is_not_available_is_named(world):
    world.start({"f": DRIFTED})
    add_consumer(world, with_patches("1a" * 20, a=EDIT))
    assert "not available" in refresh(world, world.base, code=1)["consumers"][0]["findings"][0]["message"]
