"""`pin` and `check` from the command line, offline."""

import errno
import os
from pathlib import Path

import pytest

from relbranch.commands.build import built
from relbranch.git.remotes.project import Access
from relbranch.manifest.reader import read_manifest
from relbranch.pins.target import release_target
from relbranch.pins.written import written_pin
from relbranch.progress import Progress
from relbranch.workspace import open_workspace
from tests.pins.consumers import (
    HTTP,
    OLD_COMMIT,
    add_consumer,
    files_in,
    packed,
    sha256,
    three_files,
    with_patches,
)
from tests.pins.patch_cases import APPEND, EDIT, NEW, OLD, diff
from tests.support.repos import numbered

WORK, SCRATCH = "pins/main/lib", "pins/main/lib-candidate"
OTHER_EDIT = diff(OLD, numbered(l3="patched"))


def statuses(document):
    return [patch["status"] for patch in document["consumers"][0]["patches"]]


@pytest.fixture
def fix(world):
    world.start({"f": OLD, "g": OLD})
    return world.repo.commit("Fix line 15\n\nFixes #12", {"f": NEW})


def squash(world, files=None):
    """Merges the built branch as GitHub's squash button would."""
    world.repo.git("fetch", "-q", world.clone, "picks/release")
    world.repo.switch("release")
    world.repo.git("merge", "-q", "--squash", "FETCH_HEAD")
    landed = world.repo.commit("Combined picks (#9)", files)
    world.repo.switch("main")
    return landed


def test_in_place_moves_every_copy_with_a_predicted_digest(world, fix):
    app = add_consumer(world, with_patches(a=OTHER_EDIT))
    (result,) = world.json("pin", "--commit", fix[:9], "--in-place", app)["consumers"]
    digest = sha256(packed(world.repo, fix))
    assert (result["commit"], result["sha256"], result["sha256_source"]) == (fix, digest, "local")
    assert result["files"] == [
        "MODULE.bazel",
        "third_party/lib/revision.bzl",
        "third_party/lib/workspace.bzl",
    ]
    assert files_in(app.path) == with_patches(a=OTHER_EDIT) | three_files(
        fix, digest, "fork/lib", ["a.patch"]
    )
    assert "patch lists differ" in result["warnings"][1]
    assert "names this commit already" in world.run("pin", "--commit", fix, "--in-place", app).text


def test_a_given_digest_is_labelled_and_needs_no_copy_of_anything(world, fix, tmp_path):
    app = add_consumer(world, three_files())
    folder = (app.path / ".git").rename(tmp_path / "moved") and app.path
    world.mirrors.clear()
    outcome = world.run("pin", "--commit", "AB" * 20, "--sha256", "CD" * 32, "--in-place", folder)
    assert "as given, not checked" in outcome.text
    assert "not known to exist" in outcome.text
    assert files_in(folder) == three_files("ab" * 20, "cd" * 32, "fork/lib")


def test_a_candidate_before_the_merge_and_the_squash_after_it(world, fix):
    subject = world.repo.commit("Fixes #7 in g", {"g": NEW})
    app = add_consumer(world, with_patches(world.base, a=OTHER_EDIT), fix, subject)
    head = world.json("build")["head"]

    (candidate,) = world.json("pin", "--consumer-repo", app)["consumers"]
    assert (candidate["commit"], candidate["provisional"], candidate["branch"]) == (head, True, SCRATCH)
    assert app.git("log", "-1", "--format=%s", SCRATCH).startswith("[provisional]")
    assert WORK not in app.git("branch").split()

    landed = squash(world)
    world.on_release("Later", {"h": "later\n"})
    (final,) = world.json("pin", "--consumer-repo", app)["consumers"]
    assert (final["commit"], final["provisional"], final["head"]) == (landed, False, app.rev(WORK))
    assert app.rev(f"{WORK}^") == app.rev("main")
    assert landed.encode() in app.show(WORK, "third_party/lib/revision.bzl")
    assert "has moved on" in final["warnings"][0]
    message = app.git("log", "-1", "--format=%B", WORK)
    assert "It brings 2 picks:\n- Fix line 15\n- Fixes 7 in g\n" in message
    assert "third_party/lib/a.patch: applies with Bazel's patcher" in message
    assert "predicted" in message
    assert world.json("pin", "--consumer-repo", app)["consumers"][0]["head"] == final["head"]
    assert not app.git("status", "--porcelain")


def test_a_merge_with_another_tree_is_refused(world, fix):
    app = add_consumer(world, three_files(), fix)
    world.run("build")
    world.on_release("Someone else's", {"h": "other\n"})
    assert world.json("pin")["consumers"][0]["provisional"]
    landed = squash(world)
    outcome = world.run("pin", "--in-place", app, code=1)
    assert "not the one built: it differs in h" in outcome.text
    assert f"--commit {landed}" in outcome.text
    assert not app.git("status", "--porcelain")


def test_the_pin_commit_is_read_back_from_git(world, fix):
    def ask():
        access = Access.of(world.mirrors, True, Progress())
        with open_workspace(read_manifest(world.manifest), access, world.clone.path) as workspace:
            target = release_target(workspace, built(workspace))
            return written_pin(workspace, workspace.manifest.consumers[0], target)

    app = add_consumer(world, three_files(), fix)
    world.run("build")
    assert ask() is None
    head = world.json("pin")["consumers"][0]["head"]
    candidate = ask()
    assert (candidate.commit, candidate.branch, candidate.provisional) == (head, SCRATCH, True)

    squash(world)
    assert ask() is None
    (given,) = world.json("pin", "--sha256", "ab" * 32)["consumers"]
    assert (ask().commit, ask().landed) == (given["head"], False)

    app.commit("Meanwhile", {"x": "x"})
    assert ask().commit == given["head"]
    app.git("pull", "-q", "--no-rebase", given["written_to"], WORK)
    assert ask().landed


def test_the_clone_of_the_dependency_is_not_taken_for_the_consumers(world, fix):
    add_consumer(world, three_files())
    world.run("build")
    refs = world.clone.refs()
    outcome = world.run("pin", "--commit", fix, "--consumer-repo", world.clone, code=2)
    assert "shares no history with" in outcome.text
    assert world.clone.refs() == refs


def test_a_patch_that_a_pick_makes_redundant(world, fix):
    app = add_consumer(world, with_patches(a=EDIT, b=OTHER_EDIT), fix)
    assert statuses(world.json("check", code=1)) == ["already-applied", "applies"]
    outcome = world.run("pin", "--commit", fix, "--in-place", app, code=1)
    assert f"remove {app}/third_party/lib/workspace.bzl:12" in outcome.text
    assert not app.git("status", "--porcelain")

    world.run("pin", "--commit", fix, "--in-place", app, "--drop-applied")
    expected = three_files(slug="fork/lib", patches=["b.patch"])["third_party/lib/workspace.bzl"]
    assert files_in(app.path)["third_party/lib/workspace.bzl"] == expected


def test_a_patch_that_needs_fuzz_fails_unless_the_rule_calls_gnu_patch(world, fix):
    rule = HTTP + (
        f'http_archive(name = "lib", url = "https://github.com/acme/lib/archive/{OLD_COMMIT}.zip",\n'
        f'  strip_prefix = "lib-{OLD_COMMIT}", patches = ["//:a.patch"], patch_args = ["-p1"])\n'
    )
    app = add_consumer(world, {"WORKSPACE": rule, "a.patch": diff(OLD, numbered(l18="patched"))})
    assert statuses(world.json("pin", "--commit", fix, code=1)) == ["fails"]
    app.commit("Use GNU patch", {"WORKSPACE": rule.replace("patches =", 'patch_tool = "patch", patches =')})
    (patch,) = world.json("pin", "--commit", fix)["consumers"][0]["patches"]
    assert (patch["status"], patch["patcher"]) == ("applies", "gnu-patch"), patch["reason"]


def test_a_failure_names_the_file_the_hunk_and_the_pick(world, fix):
    before, after = world.repo.commit("Before", {"h": "1\n"}), world.repo.commit("After", {"i": "2\n"})
    patches = {"a": diff(OLD, numbered(l16="patched")), "b": diff(NEW, OLD, "g")}
    add_consumer(world, with_patches(world.base, **patches), before, fix, after)
    document = world.json("check", code=1)
    broken, never_applied = document["consumers"][0]["patches"]
    assert (broken["status"], broken["file"], broken["hunk"]) == ("fails", "f", "@@ -13,7 +13,7 @@")
    assert (broken["since"], never_applied["since"]) == (document["entries"][1]["commits"][0], None)
    assert f"it applied until the pick of {fix}" in world.run("check", code=1).text
    assert "(Fix line 15)" in world.run("pin", "--commit", after, code=1).text


def test_a_misapplied_patch_stops_the_pin_unless_tolerated(world, fix):
    doubled = world.repo.commit("Append", {"f": OLD + "end\n"})
    add_consumer(world, with_patches(a=APPEND))
    assert statuses(world.json("pin", "--commit", doubled, code=1)) == ["misapplies"]
    consumer = {
        "repo": "acme/app",
        "branch": "main",
        "dependency": "lib",
        "tolerate": "./third_party/lib/a.patch",
    }
    world.write_manifest(consumers={"app": consumer})
    assert statuses(world.json("pin", "--commit", doubled)) == ["misapplies"]


def test_a_finding_in_one_consumer_leaves_all_unwritten(world, fix):
    app = add_consumer(world, three_files())
    app.switch("old", "main")
    app.commit("Patch", with_patches(a=EDIT))
    consumers = {name: {"repo": "acme/app", "branch": name, "dependency": "lib"} for name in ("main", "old")}
    world.write_manifest(consumers=consumers)
    results = world.json("pin", "--commit", fix, code=1)["consumers"]
    assert [(each["ok"], each["written_to"]) for each in results] == [(True, None), (False, None)]
    assert world.json("pin", "--commit", fix, "--consumer", "main")["consumers"][0]["written_to"]


def test_check_reports_a_consumer_out_of_reach_as_not_checked(world, fix):
    add_consumer(world, with_patches(a=EDIT), fix)
    del world.mirrors["acme/app"]
    assert "out of reach" in world.json("check")["consumers"][0]["not_checked"]
    assert "out of reach" in world.run("pin", "--commit", fix, code=3).text


def test_a_missing_blob_is_named_and_no_digest_is_written(world, fix):
    app = add_consumer(world, three_files())
    blob = world.repo.rev("HEAD:f")
    (world.repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "1 missing blob here (f)" in world.run("pin", "--commit", fix, "--in-place", app, code=3).text
    app.commit("Patch of g", with_patches(a=OTHER_EDIT.replace("/f", "/g")))
    document = world.json("pin", "--commit", fix, code=3)
    assert (statuses(document), document["consumers"][0]["sha256"]) == (["applies"], None)
    assert document["error"]["kind"] == "environment"
    app.commit("Patch of f", with_patches(a=OTHER_EDIT))
    assert blob in world.run("pin", "--commit", fix, "--in-place", app, "--sha256", "ab" * 32, code=3).text
    assert not app.git("status", "--porcelain")


def test_a_full_disk_changes_no_file(world, fix, monkeypatch):
    app = add_consumer(world, three_files())
    room = iter([True, True, False])

    def fsync(descriptor):
        if not next(room):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    assert "No space left" in world.run("pin", "--commit", fix, "--in-place", app, code=3).text
    assert not app.git("status", "--porcelain")


def test_a_run_stopped_between_two_files_is_finished_by_the_next(world, fix, monkeypatch):
    app = add_consumer(world, three_files())
    real_replace = Path.replace

    def replace_and_stop(staged, target):
        real_replace(staged, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", replace_and_stop)
        world.run("pin", "--commit", fix, "--in-place", app, code=130)
    assert len(app.git("status", "--porcelain").splitlines()) == 1
    world.run("pin", "--commit", fix, "--in-place", app)
    assert files_in(app.path) == three_files(fix, sha256(packed(world.repo, fix)), "fork/lib")


def test_pin_check_passes_a_sound_pin_and_names_each_fault(world, fix):
    digest = sha256(packed(world.repo, fix))
    sound = three_files(fix, digest)
    app = add_consumer(world, sound)
    assert world.json("pin", "--check")["consumers"][0]["sha256"] == digest
    assert (
        f"names {fix}, not {world.base}" in world.run("pin", "--check", "--commit", world.base, code=1).text
    )
    module = sound["MODULE.bazel"]
    faults = {
        "name different commits": {"MODULE.bazel": three_files(world.base, digest)["MODULE.bazel"]},
        "name different repositories": {"MODULE.bazel": module.replace("acme/lib", "fork/lib")},
        "name different digests": {"MODULE.bazel": three_files(fix)["MODULE.bazel"]},
        "disagrees with itself": {"MODULE.bazel": module.replace(f"lib-{fix}", f"lib-{world.base}")},
        "the digest is wrong": three_files(fix),
        "there is no commit": three_files(),
    }
    for words, files in faults.items():
        app.write(sound | files)
        assert words in world.run("pin", "--check", "--in-place", app, code=1).text
        assert files_in(app.path) == sound | files


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--sha256", "abc"], "64 hexadecimal"),
        (["--consumer", "ap"], "did you mean `app`"),
        (["--check", "--drop-applied"], "writes nothing"),
        (["--check", "--in-place", "nowhere"], "no folder nowhere"),
        (["--commit", "0123456789"], "no commit 0123456789"),
    ],
)
def test_bad_usage(world, fix, arguments, words):
    add_consumer(world, three_files())
    assert words in world.run("pin", *arguments, code=2).text


def test_faults_in_the_consumers_section(world, fix):
    one = {"repo": "acme/app", "branch": "main", "dependency": "lib"}
    others = {"c": one | {"folder": "../x", "work-branch": "main"}, "d": one | {"dependency": "a b"}}
    world.write_manifest(consumers={"a": one, "b": dict(one), **others})
    text = world.run("pin", code=2).text
    for words in (
        "would both write",
        "outside the consumer",
        "branch itself",
        "not the name of a dependency",
    ):
        assert words in text
