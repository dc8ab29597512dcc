"""`pin` says what a bump brings, what it loses and what it leaves behind."""

import pytest

from tests.pins.consumers import OLD_DIGEST, add_consumer, integrity, three_files
from tests.pins.patch_cases import EDIT, NEW, OLD
from tests.support.repos import numbered

DIGEST = ("--sha256", "6f" * 32)


@pytest.fixture
def lib(world):
    world.start({"f": OLD, "g": OLD})
    world.fix = world.on_release("Fix", {"f": NEW})
    return world


def pin(world, *arguments, commit=None):
    return world.json("pin", "--commit", commit or world.fix, *DIGEST, *arguments)["consumers"][0]


def test_the_whole_consumer_is_searched_for_the_old_pin(lib):
    others = {
        "tools/version.txt": f"{lib.base}\n",
        "README": f"Built at {lib.base[:9].upper()}.\n{lib.base[:7]}00000 is not it.\n",
        "nix/default.nix": f'\nhash = "{integrity(OLD_DIGEST)}";\n',
        "image.png": b"\0" + lib.base.encode(),
        "MODULE.bazel.lock": f'{{"url": "{lib.base}.tar.gz"}}\n',
    }
    app = add_consumer(lib, three_files(lib.base) | others)
    for result in (pin(lib), pin(lib, "--in-place", app)):
        found = [
            (each["file"].removeprefix(f"{app}/"), each["line"], each["what"]) for each in result["leftovers"]
        ]
        assert found == [
            ("MODULE.bazel.lock", 1, "commit"),
            ("README", 1, "commit"),
            ("nix/default.nix", 2, "digest"),
            ("tools/version.txt", 1, "commit"),
        ]
        assert "tools/version.txt:1 still names the old commit" in result["warnings"][-2]
        assert "bazel mod deps" in result["warnings"][-1]


def test_a_hotfix_that_the_release_lacks_is_named_and_one_that_it_picked_is_not(lib):
    lib.repo.switch("hotfix", lib.base)
    picked = lib.repo.commit("Keep the lock", {"g": numbered(l1="locked")})
    hotfix = lib.repo.commit("Stop losing data", {"g": numbered(l1="locked", l20="kept")})
    lib.repo.switch("main")
    app = add_consumer(lib, three_files(hotfix), picked)
    lost = [{"commit": hotfix, "subject": "Stop losing data"}]
    assert lib.json("check")["consumers"][0]["lost"] == lost
    lib.run("build")
    (result,) = lib.json("pin", "--consumer-repo", app, *DIGEST)["consumers"]
    assert (result["lost"], result["gained"]) == (lost, 2)
    assert "Stop losing data" in result["warnings"][0]
    assert f"It loses 1 commit of the old pin:\n- {hotfix[:10]} Stop" in app.git(
        "log", "-1", result["head"], "--format=%B"
    )


def test_a_pin_that_moves_back_loses_what_lies_between(lib):
    add_consumer(lib, three_files(lib.fix))
    result = pin(lib, commit=lib.base)
    assert (result["gained"], [each["commit"] for each in result["lost"]]) == (0, [lib.fix])


def test_a_commit_that_is_not_on_the_release_branch(lib):
    add_consumer(lib, three_files(lib.base))
    assert pin(lib)["warnings"] == []
    lib.repo.switch("next-release", lib.base)
    other = lib.repo.commit("Other", {"h": "h\n"})
    lib.repo.switch("main")
    assert pin(lib, commit=other)["warnings"] == [
        f"{other[:10]} is not on release, the release branch of fork/lib"
    ]
    lib.repo.git("branch", "-D", "next-release")
    assert "any other branch" in pin(lib, commit=other)["warnings"][0]


def test_a_clone_of_another_repository_is_named(lib):
    app = add_consumer(lib, three_files(lib.base))
    clone = app.clone(lib.folder / "theirs")
    assert pin(lib, "--consumer-repo", clone)["warnings"] == []
    clone.git("remote", "set-url", "origin", "https://github.com/acme/other.git")
    assert "a clone of acme/other, not of acme/app" in pin(lib, "--consumer-repo", clone)["warnings"][0]


def test_patches_that_cannot_be_tried_stop_the_pin_unless_trusted(lib):
    app = add_consumer(lib, three_files(patches=["a.patch"]) | {"third_party/lib/a.patch": EDIT})
    arguments = (
        "pin",
        lib.manifest,
        "--commit",
        "ab" * 20,
        *DIGEST,
        "--in-place",
        app,
        "--offline",
        "--json",
    )
    assert "--trust-patches" in lib.cli(*arguments, code=3).json["error"]["hints"][-1]
    (result,) = lib.cli(*arguments, "--trust-patches").json["consumers"]
    assert (result["patches"][0]["status"], len(result["files"]), result["lost"]) == ("not-checked", 3, None)
