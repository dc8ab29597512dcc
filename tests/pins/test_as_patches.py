"""`pin --as-patches` leaves the pin, and keeps a patch of the consumer for each built commit."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from tests.pins.consumers import GIT, HTTP, OLD_DIGEST, add_consumer, files_in, three_files, with_patches
from tests.pins.patch_cases import NEW, OLD, diff, mail
from tests.support.processes import signalled_runs
from tests.support.repos import Executable, Link, numbered

FOLDER = "third_party/lib"
BOTH = numbered(l15="changed again")
MODULES = '[submodule "lib"]\n\tpath = lib\n\turl = https://github.com/acme/lib\n'
HOSTILE = "Fix é (#1)\n\n--- a/g\n+++ b/g\n@@ -1 +1 @@\n-line 1\n+oops\n"
HOSTILE += "diff --git a/g b/g\n---\nFrom me\n***************\n"


class Release:
    """Upstream has three pull requests. The second changes the line of the first."""

    def __init__(self, world):
        self.world = world
        self.base = world.start({"f": OLD, "g": OLD, "gone": "x\n", "dos": "a\r\nb\r\n", "open": "a\nb"})
        self.commits = [
            world.repo.commit(HOSTILE, {"f": NEW}),
            world.repo.commit("Fix again (#2)", {"f": BOTH, "gone": None, "sub/run": Executable("run\n")}),
            world.repo.commit("Fix g (#3)", {"g": NEW}),
        ]

    def consumer(self, files, /, *picks, **keys):
        self.app, self.keys = add_consumer(self.world, files), keys
        self.lists(*picks)

    def submodule(self, files, *picks, **keys):
        self.consumer({".gitmodules": MODULES} | files, *picks, **keys)
        (self.app.path / "lib").mkdir()
        self.app.git("update-index", "--add", "--cacheinfo", "160000", self.base, "lib")
        self.app.git("commit", "-qm", "Add lib")

    def lists(self, *picks, **keys):
        consumer = {"repo": "acme/app", "branch": "main", "dependency": "lib"} | self.keys
        self.world.write_manifest(*picks, consumers={"app": {k: v for k, v in consumer.items() if v}}, **keys)
        self.head = self.world.json("build", "--update")["head"]

    def run(self, *options, code=0):
        document = self.world.json("pin", "--as-patches", "--in-place", self.app, *options, code=code)
        return document["consumers"][0]

    def refusal(self):
        before = files_in(self.app.path)
        message = self.run(code=1)["findings"][0]["message"]
        assert files_in(self.app.path) == before
        return message

    def bump(self, commit, *options, code=0):
        arguments = ("--commit", commit, "--sha256", OLD_DIGEST, "--in-place", self.app, *options)
        return self.world.json("pin", *arguments, code=code)["consumers"][0]

    def tree_after(self, command, paths):
        """Applies the consumer's patches to the base with a real program."""
        sources = self.world.repo.clone(
            self.world.folder / f"sources{len(list(self.world.folder.iterdir()))}"
        )
        sources.switch("patched", self.base)
        for path in paths:
            subprocess.run(
                [*command, self.app.path / path], cwd=sources.path, check=True, capture_output=True
            )
        sources.git("add", "-A")
        return sources.git("write-tree")

    @property
    def files(self):
        return files_in(self.app.path)

    @property
    def built_tree(self):
        return self.world.clone.tree(self.head)


@pytest.fixture
def release(world):
    return Release(world)


def paths(result):
    return [patch["path"] for patch in result["patches"] if not patch["dropped"]]


def names(result):
    return [(Path(patch["path"]).name, patch["outcome"]) for patch in result["patches"]]


def test_each_commit_becomes_a_patch_in_every_copy_and_a_second_run_changes_nothing(release):
    before = three_files(release.base)
    release.consumer(before, 1, 2)
    result = release.run()
    assert names(result) == [("lib-pr1.patch", "added"), ("lib-pr2.patch", "added")]
    assert (result["commit"], result["warnings"]) == (release.base, [])
    assert release.tree_after(["git", "apply"], paths(result)) == release.built_tree
    after = release.files
    listed = three_files(release.base, patches=["lib-pr1.patch", "lib-pr2.patch"])
    assert after[f"{FOLDER}/workspace.bzl"] == listed[f"{FOLDER}/workspace.bzl"]
    assert after["MODULE.bazel"] == before["MODULE.bazel"].removesuffix(")\n") + (
        f'    patches = [\n        "//{FOLDER}:lib-pr1.patch",\n        "//{FOLDER}:lib-pr2.patch",\n    ],\n'
        "    patch_strip = 1,\n)\n"
    )
    patch = after[f"{FOLDER}/lib-pr1.patch"]
    assert (
        patch.startswith(f"From {release.commits[0]} ")
        and "Origin: https://github.com/acme/lib/pull/1\n" in patch
    )
    assert str(release.world.folder) not in patch
    assert (release.run()["files"], release.files, release.run("--check")["ok"]) == ([], after, True)


def test_entries_come_and_go_and_names_stay(release):
    release.consumer(three_files(release.base), 1, 3)
    release.run()
    third = release.files[f"{FOLDER}/lib-pr3.patch"]
    release.lists(1, 2, 3)
    assert "lib-pr2.patch" in release.run("--check", code=1)["findings"][0]["message"]
    assert [outcome for _, outcome in names(release.run())] == ["unchanged", "added", "unchanged"]
    release.lists(3)
    assert names(release.run())[1:] == [("lib-pr1.patch", "removed"), ("lib-pr2.patch", "removed")]
    assert [text for path, text in release.files.items() if path.endswith(".patch")] == [third]
    assert "pr1" not in "".join(release.files.values())


def test_the_patches_follow_the_consumers_own_though_they_share_its_lines(release):
    own = diff(OLD, numbered(l13="ours"))
    release.consumer(with_patches(release.base, own=own), 1)
    result = release.run()
    assert [name for name, _ in names(result)] == ["own.patch", "lib-pr1.patch"]
    tree = release.tree_after(["git", "apply"], paths(result))
    assert tree != release.built_tree == release.tree_after(["git", "apply"], paths(result)[1:])


@pytest.mark.parametrize(
    ("own", "words"),
    [
        (numbered(l15="ours"), "conflicts with an earlier patch"),
        (NEW, "have this change already"),
    ],
)
def test_a_patch_of_the_consumer_that_is_in_the_way(release, own, words):
    release.consumer(with_patches(release.base, own=diff(OLD, own)), 1)
    assert words in release.refusal()


def test_what_bazel_cannot_express_is_refused(release):
    release.consumer(three_files(release.base))
    for files, words in (
        ({"logo": b"\0\1"}, "logo: Bazel's patcher cannot change a binary file"),
        ({"link": Link("f")}, "symbolic link"),
        ({"dos": "a\r\nc\r\n"}, "change its line ends"),
        ({"open": "c\nb"}, "add a newline at its end"),
        ({"empty": ""}, "empty"),
        ({"é": "1\n"}, "not ASCII"),
    ):
        release.lists(release.world.repo.commit("Odd", files))
        assert words in release.refusal()


def test_the_base_must_be_the_pinned_commit_in_every_copy(release):
    files = three_files(release.base) | {"MODULE.bazel": three_files(release.commits[0])["MODULE.bazel"]}
    release.consumer(files, 3)
    assert f"app pins {release.commits[0][:10]}" in release.refusal()
    assert "--commit has no use" in release.world.run("pin", "--as-patches", "--commit", "main", code=2).text


RULE = 'name = "lib", url = "https://github.com/acme/lib/archive/BASE.zip", strip_prefix = "lib-BASE"'
ADDED = '"//patches:lib-pr1.patch"'
LAYOUTS = [
    (f"http_archive({RULE})\n", f'http_archive({RULE}, patches = [{ADDED}], patch_args = ["-p1"])\n'),
    (
        f"http_archive(\r\n\t{RULE},\r\n\tpatches = None  # none\r\n)\r\n",
        f"http_archive(\r\n\t{RULE},\r\n\tpatches = [\r\n\t    {ADDED},\r\n\t],  # none\r\n"
        '\tpatch_args = ["-p1"],\r\n)\r\n',
    ),
    (
        f'ALL = []\nhttp_archive({RULE}, patches = ALL, patch_args = ["-p0"])\n'
        'http_archive(name = "z", url = "z", patches = ALL)\n',
        f'ALL = []\nhttp_archive({RULE}, patches = ALL + [{ADDED}], patch_args = ["-p0"])\n'
        'http_archive(name = "z", url = "z", patches = ALL)\n',
    ),
    (
        'def get(name):\n  git_repository(name = name, remote = "r", commit = "BASE", **{})\nget(name = "lib")\n',
        f'def get(name):\n  git_repository(name = name, remote = "r", commit = "BASE", patches = [{ADDED}], '
        'patch_args = ["-p1"], **{})\nget(name = "lib")\n',
    ),
]


def test_a_list_is_made_or_extended_in_the_layout_of_its_call(release):
    release.consumer({}, 1)
    for before, after in LAYOUTS:
        release.app.write(
            dict.fromkeys(release.files) | {"WORKSPACE": HTTP + GIT + before.replace("BASE", release.base)}
        )
        assert [patch["status"] for patch in release.run()["patches"]] == ["applies"]
        assert release.files["WORKSPACE"] == HTTP + GIT + after.replace("BASE", release.base)
        assert release.files["patches/BUILD.bazel"] == "" and release.run()["files"] == []


def test_a_macro_that_other_dependencies_share_is_not_edited(release):
    macro = f'def get(name):\n  http_archive({RULE})\nget(name = "lib")\nget(name = "z")\n'
    text = macro.replace('name = "lib", url', "name = name, url").replace(
        '"https://github.com/acme/lib', '"https://github.com/acme/" + name + "'
    )
    release.consumer({"WORKSPACE": HTTP + text.replace("BASE", release.base)}, 1)
    assert "would change z too" in release.refusal()


def test_a_consumer_of_one_folder_gets_the_changes_in_it(release):
    release.world.repo.switch("release")
    base = release.world.repo.commit("Folder", {"sub/keep": "1\n"})
    release.world.repo.switch("main")
    rule = f"http_archive({RULE})\n".replace("lib-BASE", "lib-BASE/sub").replace("BASE", base)
    release.consumer({"WORKSPACE": HTTP + rule}, 1, 2)
    result = release.run()
    assert names(result) == [("lib-pr2.patch", "added")] and "#1 changes no file" in result["warnings"][-1]
    assert "+++ b/run\n" in release.files["patches/lib-pr2.patch"]


def test_a_submodules_patches_sort_after_its_own_and_git_am_takes_them(release):
    binary = release.world.repo.commit("Add a logo", {"logo": b"\0\1", "link": Link("f")})
    release.submodule({"patches/lib/0007-own.patch": mail(diff(None, "own\n", "own"))}, 1, 2, binary)
    result = release.run()
    assert [name for name, _ in names(result)[:3]] == [
        "0007-own.patch",
        "0008-lib-pr1.patch",
        "0009-lib-pr2.patch",
    ]
    assert release.tree_after(["git", "am"], paths(result)[1:]) == release.built_tree
    release.lists(1, binary)
    assert names(release.run())[2] == (f"0010-lib-{binary[:10]}.patch", "unchanged")
    release.lists(3, 1)
    result = release.run()
    assert release.tree_after(["git", "am"], paths(result)[1:]) == release.built_tree
    assert len(list(release.app.path.glob("patches/lib/*"))) == 3 and release.run()["files"] == []


def test_a_submodule_needs_to_be_told_its_folder(release):
    release.submodule({}, 1)
    assert "nothing shows how" in release.refusal()
    release.keys = {"patches": "fixes"}
    release.lists(1)
    assert paths(release.run()) == ["fixes/0001-lib-pr1.patch"]


def test_a_quilt_series(release):
    files = {"commit": release.base, "debian/patches/series": "# Ours\nown.diff -p1 # why"}
    files["debian/patches/own.diff"] = diff(None, "own\n", "own")
    release.consumer(files, 1, 2, dependency=None, files="commit", patches="debian/patches")
    result = release.run()
    assert (
        release.files["debian/patches/series"] == "# Ours\nown.diff -p1 # why\nlib-pr1.patch\nlib-pr2.patch\n"
    )
    assert release.tree_after(["patch", "-p1", "-F0", "-i"], paths(result)[1:]) == release.built_tree
    release.bump(release.commits[0])
    assert release.files["debian/patches/series"] == "# Ours\nown.diff -p1 # why\nlib-pr2.patch\n"


def test_a_bump_drops_the_patches_that_have_landed_and_keeps_the_rest(release):
    release.consumer(three_files(release.base), 1, 2, 3)
    release.run()
    release.app.commit("Patches")
    assert release.world.json("check")["ok"]
    assert paths(release.bump(release.commits[1])) == [f"{FOLDER}/lib-pr3.patch"]
    assert "pr1" not in "".join([*release.files, *release.files.values()])

    release.lists(3, base=release.commits[1])
    assert names(release.run()) == [("lib-pr3.patch", "unchanged")]


def test_a_refreshed_patch_is_still_relbranchs_and_the_next_manifest_takes_it_over(release):
    release.consumer(three_files(release.base), 3)
    release.run()
    drifted = release.world.on_release("Drift", {"g": numbered(l13="drift")})
    release.bump(drifted, "--refresh-patches")
    release.world.manifest = release.world.manifest.with_name("next.yaml")
    release.lists(3)
    assert names(release.run()) == [("lib-pr3.patch", "rewritten")]


def test_another_manifests_patches_stay(release):
    release.consumer(three_files(release.base), 1)
    release.run()
    release.world.manifest = release.world.manifest.with_name("other.yaml")
    release.lists(3)
    result = release.run()
    assert names(result) == [("lib-pr1.patch", None), ("lib-pr3.patch", "added")]
    assert "another manifest" in result["warnings"][0]


def test_an_edit_by_hand_is_not_undone(release):
    release.consumer(three_files(release.base), 1)
    release.run()
    path, written = f"{FOLDER}/lib-pr1.patch", release.files
    release.app.write({path: written[path].replace("\n", "\r\n")})
    assert release.run()["files"] == []
    release.app.write({path: written[path].replace("+changed", "+mended")})
    assert "was edited" in release.refusal()
    release.app.write({path: None})
    assert release.run() and release.files == written


def test_a_revert_and_a_patch_file(release):
    (release.world.manifest.parent / "Our fix.patch").write_text(mail(diff(OLD, NEW, "g")))
    release.consumer(three_files(release.commits[0]))
    release.lists({"revert": 1}, {"patch": "Our fix.patch"}, base=release.commits[0])
    assert [name for name, _ in names(release.run())] == ["lib-revert-pr1.patch", "lib-Our-fix.patch"]


def test_the_commit_on_the_work_branch_follows_the_manifest(release):
    release.consumer(three_files(release.base), 1, 3)

    def commit():
        (result,) = release.world.json("pin", "--as-patches", "--consumer-repo", release.app)["consumers"]
        return result["head"]

    first = commit()
    assert commit() == first == release.app.rev("pins/main/lib")
    assert "lib-pr3.patch: added (Fix g (3))" in release.app.git("log", "-1", "--format=%B", first)
    release.lists(1)
    assert release.app.rev(f"{commit()}^") == release.app.rev("main")
    release.lists()
    assert commit() == release.app.rev("main") == release.app.rev("pins/main/lib")


@pytest.mark.parametrize("done", [1, 2, 3, 4, 5])
def test_a_run_that_dies_between_two_files_is_finished_by_the_next(release, done, monkeypatch):
    release.consumer(three_files(release.base), 3)
    release.run()
    release.app.commit("Patches")
    release.lists(1, 2)
    release.run()
    finished = release.files
    release.app.git("stash", "-qu")
    real_replace, replaced = Path.replace, []

    def replace_and_die(staged, target):
        if len(replaced) < done:
            replaced.append(real_replace(staged, target))
        if len(replaced) == done:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Path, "replace", replace_and_die)
        release.world.run("pin", "--as-patches", "--in-place", release.app, code=130)
    assert release.files != finished
    release.run()
    assert release.files == finished


@pytest.mark.kills
def test_a_killed_run_is_finished_by_the_next(release):
    release.consumer(three_files(release.base), 1, 2)
    arguments = ["pin", "--as-patches", "--consumer-repo", release.app]
    head = release.world.json(*arguments)["consumers"][0]["head"]
    release.app.git("branch", "-D", "pins/main/lib")
    for _ in signalled_runs(release.world, arguments, step=4):
        assert release.world.json(*arguments)["consumers"][0]["head"] == head
        release.app.git("branch", "-D", "pins/main/lib")


@pytest.mark.parametrize("seed", range(int(os.environ.get("PATCH_SEEDS", "2"))))
def test_generated_commits_in_files_of_like_lines_give_the_built_tree(release, seed):
    chance, files = random.Random(seed), {"f": OLD.splitlines(True), "g": OLD.splitlines(True)}
    picks = []
    for number in range(5):
        for lines in chance.sample(list(files.values()), chance.randint(1, 2)):
            for _ in range(chance.randint(1, 4)):
                start = chance.randint(0, len(lines))
                added = chance.choices(["}\n", "\n", "-- x\n", "++ y\n", "@@ z\n"], k=chance.randint(0, 9))
                lines[start : start + chance.randint(0, 6)] = added
        files["f"].append(f"{number}\n")
        release.world.repo.switch("side", picks[-1] if picks else release.base)
        picks.append(release.world.repo.commit(f"Edit {number}", {k: "".join(v) for k, v in files.items()}))
    release.consumer(three_files(release.base), *({"commit": pick, "force": "generated"} for pick in picks))
    assert release.tree_after(["git", "apply"], paths(release.run())) == release.built_tree
